add_library(convops_test_main STATIC main.cpp)
target_link_libraries(convops_test_main PUBLIC Catch2::Catch2 convops_settings)
target_include_directories(convops_test_main PUBLIC .)
target_compile_definitions(convops_test_main PUBLIC CONVOPS_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
# The tests' own code is not worth optimising.
target_compile_options(convops_test_main PUBLIC -O0)

convops_add_isa(wide REGISTERS 32 PORTABLE_LANES 16)
target_compile_options(convops_wide PRIVATE -O1)

add_executable(internal_tests
  internal/catalog_test.cpp
  internal/problems.cpp
  internal/walk.cpp)
target_link_libraries(internal_tests PRIVATE convops_test_main convops_instances convops_wide)

foreach(tag families edge random selection wide)
  add_test(NAME ${tag} COMMAND internal_tests [${tag}])
endforeach()
set_tests_properties(wide PROPERTIES LABELS slow)

if(NOT CONVOPS_GPU STREQUAL "NONE")
  add_subdirectory(gpu)
endif()
