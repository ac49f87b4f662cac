add_subdirectory(platform)

add_library(convops_core STATIC
  core/catalog/catalog.cpp
  core/problem/json_fields.cpp
  core/problem/names.cpp
  core/problem/problem_desc.cpp
  core/problem/problem_json.cpp
  core/problem/quantization.cpp
  core/problem/shape.cpp
  core/problem/tensor.cpp
  core/runtime/device.cpp
  core/runtime/plan.cpp
  core/runtime/selection.cpp
  core/threads/mailbox.cpp
  core/threads/own_pool.cpp
  core/threads/spinner.cpp
  core/threads/worker_pool.cpp
  core/tuning/db_file.cpp
  core/tuning/disturbance.cpp
  core/tuning/network_tuner.cpp
  core/tuning/record.cpp
  core/tuning/tuner.cpp
  core/tuning/tuning_db.cpp
  core/verify/cold_timer.cpp
  core/verify/deform_conv_reference.cpp
  core/verify/estimate.cpp
  core/verify/guarded_buffer.cpp
  core/verify/links.cpp
  core/verify/lp_pool_reference.cpp
  core/verify/max_unpool_reference.cpp
  core/verify/quantized_data.cpp
  core/verify/reference.cpp
  core/verify/reference_check.cpp
  core/verify/step_reference.cpp
  core/verify/test_bench.cpp
  core/verify/test_data.cpp)
target_link_libraries(convops_core PUBLIC convops_platform convops_fmt convops::json convops_wide_real)

# Globbed, so that a new operator is its file and a line of graph/ops/operators.hpp.
file(GLOB_RECURSE graph_sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} graph/*.cpp)
add_library(convops_graph STATIC ${graph_sources})
target_link_libraries(convops_graph PUBLIC convops_core)

# The families know no instruction set; instances/ compiles the kernels for each.
add_library(convops_cpu STATIC
  cpu/data/box_epilogue.cpp
  cpu/data/copy_box.cpp
  cpu/data/input_stage.cpp
  cpu/data/output_stage.cpp
  cpu/data/requantizing_stage.cpp
  cpu/data/simplify.cpp
  cpu/data/staging.cpp
  cpu/families/catalog.cpp
  cpu/families/conv_rows.cpp
  cpu/families/pool_rows.cpp
  cpu/families/conv/depthwise_box.cpp
  cpu/families/conv/depthwise_conv.cpp
  cpu/families/conv/folded_gradient.cpp
  cpu/families/conv/igemm_box_cost.cpp
  cpu/families/conv/igemm_box_plan.cpp
  cpu/families/conv/igemm_box_run.cpp
  cpu/families/conv/igemm_conv.cpp
  cpu/families/conv/overlap_add.cpp
  cpu/families/conv/planar_conv.cpp
  cpu/families/conv/planar_overlap_add.cpp
  cpu/families/conv/planar_product.cpp
  cpu/families/conv/weight_panels.cpp
  cpu/families/conv/weight_panels_pack.cpp
  cpu/families/deform/deform_conv.cpp
  cpu/families/deform/deform_data_gradient.cpp
  cpu/families/deform/deform_weight_gradient.cpp
  cpu/families/deform/sample_stage.cpp
  cpu/families/fast/fast_conv_pack.cpp
  cpu/families/fast/fast_conv_plan.cpp
  cpu/families/fast/fast_conv_run.cpp
  cpu/families/fast/tile_transform.cpp
  cpu/families/fast/toom_cook_tiling.cpp
  cpu/families/fast/winograd_gradient.cpp
  cpu/families/fft/block_tiling.cpp
  cpu/families/fft/block_transform.cpp
  cpu/families/fft/fft_conv_plan.cpp
  cpu/families/fft/fft_conv_run.cpp
  cpu/families/fft/fft_gradient.cpp
  cpu/families/fft/twiddle_tables.cpp
  cpu/families/int8/depthwise_conv_plan.cpp
  cpu/families/int8/depthwise_conv_run.cpp
  cpu/families/int8/long_conv.cpp
  cpu/families/int8/pool.cpp
  cpu/families/pool/indexed_moves.cpp
  cpu/families/pool/lp_pool.cpp
  cpu/families/pool/max_unpool.cpp
  cpu/families/pool/plane_reducer.cpp
  cpu/families/pool/pool_axis.cpp
  cpu/families/pool/pool_passes.cpp
  cpu/families/pool/scatter_gradient.cpp
  cpu/families/pool/separable_box_plan.cpp
  cpu/families/pool/separable_box_run.cpp
  cpu/families/pool/separable_pool.cpp
  cpu/families/pool/window_pool.cpp
  cpu/families/stencil/stencil_conv.cpp
  cpu/families/stencil/stencil_gradient.cpp
  cpu/families/stencil/window_planes.cpp
  cpu/families/wgrad/dense_gradient.cpp
  cpu/families/wgrad/depthwise_gradient.cpp
  cpu/families/wgrad/few_inputs_gradient.cpp
  cpu/families/wgrad/im2col_gradient.cpp
  cpu/families/wgrad/narrow_gradient.cpp
  cpu/families/wgrad/panel_stage.cpp
  cpu/model/machine.cpp
  cpu/model/processors.cpp
  cpu/runtime/device.cpp
  cpu/schedule/partition.cpp
  cpu/steps/codes.cpp
  cpu/steps/host_ops.cpp
  cpu/steps/registers.cpp
  cpu/steps/resample.cpp
  cpu/steps/resample_strips.cpp
  cpu/steps/row_launch.cpp
  cpu/steps/tile_builder.cpp
  cpu/steps/tile_layout.cpp
  cpu/steps/tile_program.cpp)
target_link_libraries(convops_cpu PUBLIC convops_core)
# Verification scans every output, and a graph every weight, which is worth vectorising.
foreach(target convops_core convops_graph)
  target_compile_options(${target} PRIVATE
    $<$<AND:$<CONFIG:Release>,$<CXX_COMPILER_ID:GNU>>:-fvect-cost-model=dynamic>)
endforeach()
# Sanitized builds are unoptimised, and their tests would spend nearly all their time in these.
if(CONVOPS_SANITIZE MATCHES address AND NOT CONVOPS_SANITIZE MATCHES fuzzer)
  set_source_files_properties(core/verify/links.cpp core/verify/reference.cpp
                              cpu/families/catalog.cpp
                              cpu/families/conv_rows.cpp cpu/families/pool_rows.cpp
                              PROPERTIES COMPILE_OPTIONS -O1)
endif()
convops_compile_by_folder(convops_core convops_graph convops_cpu)

add_subdirectory(onnx)

if(NOT CONVOPS_GPU STREQUAL "NONE")
  add_subdirectory(gpu)
endif()
