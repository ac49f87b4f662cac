# Builds the kernels and their tables in namespace cpu::<name>, as the library convops_<name>. With
# EXTENDS, it is that instruction set's extension for bf16.
function(convops_add_isa name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "EXTENDS;NEEDS;REGISTERS;PORTABLE_LANES" "FLAGS")
  set(sources depthwise.cpp fast.cpp igemm.cpp wgrad.cpp)
  if(arg_EXTENDS)
    set(base ${arg_EXTENDS})
    list(TRANSFORM sources PREPEND instances/cpu/bf16/)
  else()
    set(base ${name})
    list(TRANSFORM sources PREPEND instances/cpu/${arg_REGISTERS}_registers/)
    list(APPEND sources instances/cpu/flat.cpp instances/cpu/pool.cpp
                        library/cpu/kernels/steps/codes.cpp library/cpu/kernels/steps/kernels.cpp)
  endif()
  list(TRANSFORM sources PREPEND ${PROJECT_SOURCE_DIR}/)
  add_library(convops_${name} STATIC ${PROJECT_SOURCE_DIR}/library/cpu/kernels/isa.cpp ${sources})
  target_include_directories(convops_${name} PRIVATE ${PROJECT_SOURCE_DIR}/library)
  target_link_libraries(convops_${name} PRIVATE convops_settings convops::highway)
  target_compile_definitions(convops_${name} PRIVATE
    CONVOPS_ISA=${name} CONVOPS_ISA_BASE=${base} CONVOPS_ISA_NEEDS=${arg_NEEDS}
    CONVOPS_ISA_REGISTERS=${arg_REGISTERS}
    HWY_COMPILE_ONLY_STATIC HWY_DISABLE_PCLMUL_AES
    $<$<BOOL:${arg_EXTENDS}>:CONVOPS_ISA_BF16>
    $<$<BOOL:${arg_PORTABLE_LANES}>:CONVOPS_PORTABLE_LANES=${arg_PORTABLE_LANES}>)
  # Optimised in every build type: inlining keeps the tiles in registers, and keeps library
  # functions from being emitted with these flags.
  target_compile_options(convops_${name} PRIVATE ${CONVOPS_KERNEL_OPTIMIZATION} -Wno-psabi
                         ${arg_FLAGS})
  target_link_libraries(convops_${name} PRIVATE convops_lean_settings)
endfunction()

set_source_files_properties(${PROJECT_SOURCE_DIR}/library/cpu/kernels/steps/codes.cpp
                            ${PROJECT_SOURCE_DIR}/library/cpu/kernels/steps/kernels.cpp
                            PROPERTIES COMPILE_OPTIONS -ffp-contract=off)

add_library(convops_instances STATIC ${PROJECT_SOURCE_DIR}/library/build.cpp)
target_include_directories(convops_instances PUBLIC .)
target_link_libraries(convops_instances PUBLIC convops_cpu)

convops_add_isa(baseline NEEDS 0 REGISTERS 16 PORTABLE_LANES 4)
target_link_libraries(convops_instances PUBLIC convops_baseline)

function(convops_offer_isa name processors)
  if(name IN_LIST CONVOPS_CPU_ISAS AND CMAKE_SYSTEM_PROCESSOR MATCHES ${processors})
    convops_add_isa(${name} ${ARGN})
    target_link_libraries(convops_instances PUBLIC convops_${name})
    string(TOUPPER ${name} upper)
    set(convops_isa_definitions ${convops_isa_definitions} CONVOPS_HAS_${upper} PARENT_SCOPE)
  endif()
endfunction()

convops_offer_isa(avx2 "x86_64|AMD64" NEEDS kAvx2 REGISTERS 16 FLAGS -march=haswell)
convops_offer_isa(avx512 "x86_64|AMD64" NEEDS kAvx512 REGISTERS 32 FLAGS -march=skylake-avx512)
# Highway 1.0 asks for the crypto extension, though nothing here uses its instructions.
convops_offer_isa(neon "aarch64|arm64" NEEDS kNeon REGISTERS 32 FLAGS -march=armv8-a+crypto)

function(convops_offer_bf16 base)
  if(TARGET convops_${base})
    convops_add_isa(${base}bf16 EXTENDS ${base} REGISTERS 32 ${ARGN})
    target_link_libraries(convops_instances PUBLIC convops_${base}bf16)
  endif()
endfunction()

convops_offer_bf16(avx512 NEEDS kAvx512Bf16 FLAGS -march=skylake-avx512)
convops_offer_bf16(neon NEEDS kNeonBf16 FLAGS -march=armv8.2-a+crypto+bf16)

# The int8 kernels of each instruction set, and of its extension for dot products of bytes. CAP is
# the narrowest CONVOPS_MAX_ISA that allows them.
function(convops_add_int8 name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "DOT" "CAP;NEEDS;REGISTERS;PORTABLE_LANES" "FLAGS")
  set(target convops_${name}_int8)
  add_library(${target} STATIC
    ${PROJECT_SOURCE_DIR}/instances/cpu/${arg_REGISTERS}_registers/int8.cpp)
  target_include_directories(${target} PRIVATE ${PROJECT_SOURCE_DIR}/library)
  target_link_libraries(${target} PRIVATE convops_settings convops::highway convops_lean_settings)
  target_compile_definitions(${target} PRIVATE
    CONVOPS_ISA=${name} CONVOPS_ISA_BASE=${arg_CAP} CONVOPS_ISA_NEEDS=${arg_NEEDS}
    CONVOPS_ISA_REGISTERS=${arg_REGISTERS} HWY_COMPILE_ONLY_STATIC HWY_DISABLE_PCLMUL_AES
    $<$<BOOL:${arg_DOT}>:CONVOPS_INT8_DOT>
    $<$<BOOL:${arg_PORTABLE_LANES}>:CONVOPS_PORTABLE_LANES=${arg_PORTABLE_LANES}>)
  # With no fused multiply-adds, every instruction set gives the same bytes.
  target_compile_options(${target} PRIVATE ${CONVOPS_KERNEL_OPTIMIZATION} -Wno-psabi
                         -ffp-contract=off ${arg_FLAGS})
endfunction()

function(convops_offer_int8 base name)
  if(TARGET convops_${base})
    convops_add_int8(${name} ${ARGN})
    target_link_libraries(convops_instances PUBLIC convops_${name}_int8)
  endif()
endfunction()

convops_offer_int8(baseline baseline CAP baseline NEEDS 0 REGISTERS 16 PORTABLE_LANES 4)
convops_offer_int8(avx2 avx2 CAP avx2 NEEDS kAvx2 REGISTERS 16 FLAGS -march=haswell)
convops_offer_int8(avx2 avxvnni DOT CAP avxvnni NEEDS kAvxVnni REGISTERS 16 FLAGS -march=haswell)
convops_offer_int8(avx512 avx512 CAP avx512 NEEDS kAvx512 REGISTERS 32 FLAGS -march=skylake-avx512)
convops_offer_int8(avx512 avx512vnni DOT CAP avx512 NEEDS kAvx512Vnni REGISTERS 32
                   FLAGS -march=skylake-avx512)
convops_offer_int8(neon neon CAP neon NEEDS kNeon REGISTERS 32 FLAGS -march=armv8-a+crypto)
convops_offer_int8(neon neondot DOT CAP neon NEEDS kNeonDot REGISTERS 32
                   FLAGS -march=armv8.2-a+crypto+dotprod)

set_source_files_properties(${PROJECT_SOURCE_DIR}/library/build.cpp
                            PROPERTIES COMPILE_DEFINITIONS "${convops_isa_definitions}")
set(convops_isa_definitions ${convops_isa_definitions} PARENT_SCOPE)

if(CONVOPS_GPU STREQUAL "NONE")
  target_sources(convops_instances PRIVATE gpu/none.cpp)
else()
  add_subdirectory(gpu)
  # Linked alone, so that the GPU's settings do not reach the files that every build shares.
  target_link_libraries(convops_instances INTERFACE $<LINK_ONLY:convops_gpu_instances>)
endif()
