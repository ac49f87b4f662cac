add_library(convops_test_main STATIC main.cpp)
target_link_libraries(convops_test_main PUBLIC Catch2::Catch2 convops_settings)
target_include_directories(convops_test_main PUBLIC .)
target_compile_definitions(convops_test_main PUBLIC CONVOPS_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
# The tests' own code is not worth optimising.
target_compile_options(convops_test_main PUBLIC -O0)
set_source_files_properties(main.cpp PROPERTIES COMPILE_OPTIONS -fno-sanitize=all)

# Adds one test for each Catch2 tag of an executable.
function(convops_add_tags executable)
  foreach(tag IN LISTS ARGN)
    add_test(NAME ${tag} COMMAND ${executable} [${tag}])
  endforeach()
endfunction()

# Tuning stores nothing while other work takes the processor.
function(convops_run_alone)
  set_tests_properties(${ARGN} PROPERTIES RUN_SERIAL ON)
endfunction()

add_subdirectory(api)
add_subdirectory(graph)
add_subdirectory(internal)
add_subdirectory(package)
if(CONVOPS_SANITIZE MATCHES fuzzer)
  add_subdirectory(fuzz)
endif()
if(NOT CONVOPS_GPU STREQUAL "NONE")
  add_subdirectory(gpu)
endif()
