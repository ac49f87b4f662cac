# The host side of the GPU back end. The kernels are compiled by instances/gpu.
add_library(convops_gpu STATIC
  families/gemm/gemm_addressing.cpp
  families/gemm/gemm_launches.cpp
  families/gemm/gemm_operand.cpp
  families/gemm/gemm_plan.cpp
  families/gemm/gemm_quantized.cpp
  families/gemm/gemm_tma.cpp
  families/grouped/grouped.cpp
  families/grouped/grouped_weights.cpp
  families/layout/layout_copy.cpp
  families/layout/padded_copy.cpp
  families/layout/padding_modes.cpp
  families/layout/relayout.cpp
  families/pool/pool.cpp
  families/reduce/bias_gradient.cpp
  families/reduce/padding_fold.cpp
  families/reduce/partial_sums.cpp
  runtime/barrier_timeout.cpp
  runtime/device.cpp
  runtime/device_scope.cpp
  runtime/instance.cpp
  runtime/launch_list.cpp
  runtime/step_launch.cpp)
target_link_libraries(convops_gpu PUBLIC convops_core convops_gpu_settings convops_gpu_runtime)
set_source_files_properties(runtime/device.cpp PROPERTIES COMPILE_DEFINITIONS
                            CONVOPS_GPU_ARCHITECTURES="${convops_gpu_architecture_names}")
convops_compile_by_folder(convops_gpu)

if(CONVOPS_GPU STREQUAL "EMULATED")
  add_subdirectory(${PROJECT_SOURCE_DIR}/test/emulator emulator)
else()
  add_library(convops_gpu_runtime STATIC runtime/encode_tensor_map.cpp runtime/runtime.cpp)
  target_link_libraries(convops_gpu_runtime PUBLIC convops_core convops_gpu_settings
                                                   convops_gpu_vendor)
endif()
