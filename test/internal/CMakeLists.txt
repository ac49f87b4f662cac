# Tests that link the library's internals.

add_library(convops_walk STATIC problems.cpp random_steps.cpp step_cases.cpp steps.cpp walk.cpp)
target_include_directories(convops_walk PUBLIC .)
target_link_libraries(convops_walk PUBLIC convops_test_main convops_instances)

add_executable(internal_tests
  bounds_test.cpp
  catalog_test.cpp
  convert_test.cpp
  f64_test.cpp
  fast_test.cpp
  fft_test.cpp
  fixed16_test.cpp
  fp8_test.cpp
  host_test.cpp
  operators_test.cpp
  packing_test.cpp
  processor_test.cpp
  property_test.cpp
  quantized_test.cpp
  reference_test.cpp
  schedule_test.cpp
  step_test.cpp
  tuner_test.cpp)
target_link_libraries(internal_tests PRIVATE convops_walk)
convops_add_tags(internal_tests f64 fp8 operators)
set_tests_properties(f64 operators PROPERTIES LABELS slow)
set_source_files_properties(convert_test.cpp PROPERTIES
                            COMPILE_DEFINITIONS "${convops_isa_definitions}")
convops_compile_by_folder(convops_walk internal_tests)
convops_add_tags(internal_tests cgroup convert edge families fast fence fft long_sums one_per_family
                 packing processors property quantized random reference schedule selection steps
                 topology tuner)
if(TARGET convops_neon)
  target_sources(internal_tests PRIVATE arm_test.cpp)
  convops_add_tags(internal_tests arm_choice arm_features arm_tails)
endif()
set_tests_properties(edge families fence long_sums PROPERTIES LABELS slow)

# Apart from the rest, so that ThreadSanitizer needs little to be built.
add_executable(pool_tests pool_test.cpp)
target_link_libraries(pool_tests PRIVATE convops_graph convops_test_main)
convops_add_tags(pool_tests pool)

# The tiles of AVX-512 and VNNI on portable vectors, for machines that lack them.
option(CONVOPS_TEST_WIDE "Test the AVX-512 tiles on portable vectors, which is slow to build" ON)
set(CONVOPS_WIDE_OPTIMIZATION -O0 CACHE STRING "For those tiles; the test wide_full needs -O1")
if(CONVOPS_TEST_WIDE)
  set(portable NEEDS 0 REGISTERS 32 PORTABLE_LANES 16 FLAGS ${CONVOPS_WIDE_OPTIMIZATION})
  convops_add_isa(wide ${portable})
  convops_add_isa(wide_f64 EXTENDS wide FOR f64 ${portable})
  convops_add_isa(widebf16 EXTENDS wide FOR bf16 ${portable})
  convops_add_isa(widedot EXTENDS wide FOR dots ${portable})
  convops_add_isa(middledot EXTENDS baseline FOR dots NEEDS 0 REGISTERS 16 PORTABLE_LANES 8 FLAGS -O0)
  add_executable(wide_tests wide_test.cpp)
  target_link_libraries(wide_tests PRIVATE convops_walk convops_wide convops_widebf16
                                           convops_wide_f64 convops_widedot convops_middledot)
  convops_add_tags(wide_tests wide wide_int8)
  set_tests_properties(wide wide_int8 PROPERTIES LABELS slow)

  # The kernels for AMX, on a model of its instructions.
  convops_add_isa(modelbf16 EXTENDS wide FOR bf16 AMX ${portable})
  convops_add_isa(modelint8 EXTENDS wide FOR dots AMX ${portable})
  foreach(target convops_modelbf16 convops_modelint8)
    target_compile_definitions(${target} PRIVATE
      CONVOPS_AMX_MODEL="${CMAKE_CURRENT_SOURCE_DIR}/amx/instructions.hpp")
  endforeach()
  add_executable(amx_tests amx/kernel_test.cpp amx/model.cpp amx/model_test.cpp)
  target_link_libraries(amx_tests PRIVATE convops_walk convops_modelbf16 convops_modelint8)
  set_source_files_properties(amx/model.cpp PROPERTIES COMPILE_OPTIONS -O2)
  convops_add_tags(amx_tests amx amx_model)
  set_tests_properties(amx PROPERTIES LABELS slow)

  if(NOT CONVOPS_WIDE_OPTIMIZATION STREQUAL "-O0")
    convops_add_tags(wide_tests wide_full)
    set_tests_properties(wide_full PROPERTIES LABELS slow)
  endif()
endif()
