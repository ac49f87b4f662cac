add_library(convops_gpu_cases STATIC cases.cpp)
target_link_libraries(convops_gpu_cases PUBLIC convops_test_main convops::json)

# Through the C API alone. With no GPU, its tests exit with the status that means skipped.
add_executable(gpu_tests catalog_test.cpp)
target_link_libraries(gpu_tests PRIVATE convops_gpu_cases convops)

# Without the CPU back end, which keeps the sanitized build short.
add_executable(gpu_internal_tests
  ../internal/problems.cpp
  sample_test.cpp)
target_link_libraries(gpu_internal_tests PRIVATE convops_gpu_cases convops_gpu_instances)

function(convops_add_gpu_tests program)
  foreach(tag IN LISTS ARGN)
    add_test(NAME gpu_${tag} COMMAND ${program} [${tag}])
    set_tests_properties(gpu_${tag} PROPERTIES LABELS gpu SKIP_RETURN_CODE 77)
  endforeach()
endfunction()

convops_add_gpu_tests(gpu_tests cuda hip)
convops_add_gpu_tests(gpu_internal_tests families edge random)
