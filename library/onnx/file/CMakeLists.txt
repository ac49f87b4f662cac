# The reader of ONNX files. It feeds the mapping, and asks the graph layer for shapes.
add_library(convops_onnx_file STATIC
  constants.cpp
  elements.cpp
  file_model.cpp
  folding/arithmetic.cpp
  folding/fold.cpp
  folding/movement.cpp
  layers.cpp
  model_files.cpp
  model_graph.cpp
  node_order.cpp
  node_shapes.cpp
  obstacles.cpp
  proto.cpp
  proto_tensors.cpp
  simplify.cpp)
target_link_libraries(convops_onnx_file PUBLIC convops_graph PRIVATE convops_onnx convops::protozero)
# It runs once for a model, and more optimising would only make the build longer.
target_compile_options(convops_onnx_file PRIVATE $<$<CONFIG:Release>:-O1>)
if(CONVOPS_SANITIZE MATCHES fuzzer)
  target_compile_definitions(convops_onnx_file PRIVATE CONVOPS_FUZZING)
endif()
convops_compile_by_folder(convops_onnx_file)
