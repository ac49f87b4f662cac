add_library(convops_core STATIC
  core/catalog.cpp
  core/db_file.cpp
  core/expectation.cpp
  core/guarded_buffer.cpp
  core/names.cpp
  core/plan.cpp
  core/record.cpp
  core/reference.cpp
  core/selection.cpp
  core/shape.cpp
  core/spec.cpp
  core/spec_json.cpp
  core/tensor.cpp
  core/trial.cpp
  core/trial_data.cpp
  core/tuning.cpp
  core/tuning_db.cpp)
target_include_directories(convops_core PUBLIC .)
target_link_libraries(convops_core PUBLIC convops_settings convops_fmt convops::json)
# These files wait on people and disks; optimising them hard only slows the build.
set_source_files_properties(core/db_file.cpp core/record.cpp core/spec_json.cpp cpu/host.cpp
                            PROPERTIES COMPILE_OPTIONS $<$<CONFIG:Release>:-O1>)

# The families know no instruction set; instances/ compiles the kernels for each.
add_library(convops_cpu STATIC
  cpu/device.cpp
  cpu/families/dense_gradient.cpp
  cpu/families/depthwise_conv.cpp
  cpu/families/depthwise_gradient.cpp
  cpu/families/few_inputs_gradient.cpp
  cpu/families/gather_conv_pack.cpp
  cpu/families/gather_conv_plan.cpp
  cpu/families/gather_conv_run.cpp
  cpu/families/narrow_gradient.cpp
  cpu/families/planar_conv.cpp
  cpu/families/pool_plan.cpp
  cpu/families/pool_run.cpp
  cpu/families/window_pool.cpp
  cpu/families/winograd_conv_plan.cpp
  cpu/families/winograd_conv_run.cpp
  cpu/host.cpp
  cpu/staging.cpp
  cpu/threads.cpp)
target_link_libraries(convops_cpu PUBLIC convops_core PRIVATE OpenMP::OpenMP_CXX Threads::Threads)
# Verification scans every output, which is worth vectorising.
set_source_files_properties(core/guarded_buffer.cpp core/trial.cpp core/trial_data.cpp
                            PROPERTIES COMPILE_OPTIONS $<$<CONFIG:Release>:-O3>)

if(NOT CONVOPS_GPU STREQUAL "NONE")
  add_subdirectory(gpu)
endif()
