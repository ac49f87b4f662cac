add_library(convops_gpu_instances STATIC
  direct_families.cpp
  families.cpp)
target_include_directories(convops_gpu_instances PUBLIC ..)
target_link_libraries(convops_gpu_instances PUBLIC convops_gpu)

convops_add_kernels(portable
  depthwise.cu
  grouped.cu
  grouped_gradient.cu
  pool.cu
  transpose.cu
  generic.cu)
