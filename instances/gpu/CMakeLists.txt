add_library(convops_gpu_instances STATIC
  families.cpp)
target_include_directories(convops_gpu_instances PUBLIC ..)
target_link_libraries(convops_gpu_instances PUBLIC convops_gpu)

convops_add_kernels(portable
  generic.cu)
