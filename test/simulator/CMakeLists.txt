# Estimates how graphs would scale on many cores. docs/threads.md has its method and its figures.

add_library(convops_simulation STATIC simulation.cpp)
target_link_libraries(convops_simulation PUBLIC convops_graph convops_instances)
target_include_directories(convops_simulation PUBLIC . ${PROJECT_SOURCE_DIR}/api
                                                     ${PROJECT_SOURCE_DIR}/api/include)
target_include_directories(convops_simulation PRIVATE ${PROJECT_SOURCE_DIR}/test)
target_compile_options(convops_simulation PUBLIC -O0)

add_executable(simulate_cores main.cpp)
target_link_libraries(simulate_cores PRIVATE convops_simulation convops_api)

add_executable(simulation_tests simulation_test.cpp)
target_link_libraries(simulation_tests PRIVATE convops_simulation convops_api convops_test_main)
convops_add_tags(simulation_tests simulation)
