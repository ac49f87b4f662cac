# Checks of the built files themselves.

set(wide_archives "")
foreach(isa avx2 avx2_f64 avx512 avx512_f64 avx512bf16 amxbf16 amxint8)
  if(TARGET convops_${isa})
    list(APPEND wide_archives $<TARGET_FILE:convops_${isa}>)
  endif()
endforeach()
add_test(NAME symbols COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/symbols
         ${PROJECT_SOURCE_DIR}/api/include/convops/convops.h $<TARGET_FILE:convops> ${wide_archives})

add_test(NAME support_table COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/support_table
         ${PROJECT_SOURCE_DIR}/docs/support.md $<TARGET_FILE:convops-profiler>)

# The same binary on an emulated processor with nothing past SSE2.
find_program(CONVOPS_QEMU_X86 qemu-x86_64)
if(CONVOPS_QEMU_X86 AND TARGET convops_avx2)
  add_test(NAME baseline_x86 COMMAND ${CONVOPS_QEMU_X86} -cpu qemu64 $<TARGET_FILE:api_tests> [api])
  set_tests_properties(baseline_x86 PROPERTIES LABELS slow)

  function(convops_expect_isa name processor isa)
    add_test(NAME ${name} COMMAND ${CONVOPS_QEMU_X86} -cpu ${processor} $<TARGET_FILE:api_tests>
                                  [expected_isa])
    set_tests_properties(${name} PROPERTIES ENVIRONMENT EXPECTED_ISA=${isa})
  endfunction()
  convops_expect_isa(avx2_without_f16c Haswell,-f16c baseline)
  convops_expect_isa(hygon Dhyana avx2)
endif()
