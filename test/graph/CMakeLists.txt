# Graphs, through the public headers and libconvops.so.

add_library(convops_test_nets STATIC net.cpp quantized_graph.cpp random_graph.cpp verdicts.cpp)
target_link_libraries(convops_test_nets PUBLIC convops convops_test_main)

add_executable(graph_tests input_test.cpp node_test.cpp plan_test.cpp quantized_test.cpp
               random_test.cpp range_test.cpp sibling_test.cpp stack_test.cpp
               verify_layers_test.cpp verify_test.cpp)
target_link_libraries(graph_tests PRIVATE convops_test_nets Threads::Threads)
convops_compile_by_folder(convops_test_nets graph_tests)
convops_add_tags(graph_tests graph graph_quantized graph_random graph_stacks graph_threads
                 graph_verify)
