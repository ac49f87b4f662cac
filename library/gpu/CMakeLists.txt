# The host side of the GPU back end. The kernels are compiled by instances/gpu.
add_library(convops_gpu STATIC
  device.cpp
  families/bias_gradient.cpp
  families/gemm_copy_engine.cpp
  families/gemm_operand.cpp
  families/gemm_plan.cpp
  families/gemm_run.cpp
  families/grouped.cpp
  families/grouped_weights.cpp
  families/layout_copy.cpp
  families/partial_sums.cpp
  families/pool.cpp
  families/relayout.cpp
  launch.cpp)
target_link_libraries(convops_gpu PUBLIC convops_core convops_gpu_settings convops_gpu_runtime)
set_source_files_properties(device.cpp PROPERTIES COMPILE_DEFINITIONS
                            CONVOPS_GPU_ARCHITECTURES="${convops_gpu_architecture_names}")

if(CONVOPS_GPU STREQUAL "EMULATED")
  add_subdirectory(${PROJECT_SOURCE_DIR}/test/emulator emulator)
else()
  add_library(convops_gpu_runtime STATIC encode_tensor_map.cpp runtime.cpp)
  target_link_libraries(convops_gpu_runtime PUBLIC convops_core convops_gpu_settings
                                                   convops_gpu_vendor)
endif()
