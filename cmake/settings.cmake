# Compiler settings that every target shares.

if(MSVC OR CMAKE_CXX_SIMULATE_ID STREQUAL "MSVC")
  message(FATAL_ERROR "On Windows, build with a Clang for MinGW, as docs/platforms.md shows. "
                      "Programs built with MSVC can link the result.")
elseif(WIN32 AND NOT CMAKE_CXX_COMPILER_ID STREQUAL "Clang")
  message(FATAL_ERROR "On Windows, build with Clang: GCC does not align the stack for AVX there.")
endif()

if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()

# The kernels are unrolled by hand, so -O3 would only make the rest larger and slower to build.
string(REPLACE -O3 -O2 CMAKE_CXX_FLAGS_RELEASE "${CMAKE_CXX_FLAGS_RELEASE}")

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)

# A shared library exports only what is marked for export. That is the default on Windows. On Linux
# it takes a version script, which hides the C++ runtime's templates too.
if(APPLE)
  set(CMAKE_C_VISIBILITY_PRESET hidden)
  set(CMAKE_CXX_VISIBILITY_PRESET hidden)
  set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
endif()
function(convops_limit_exports target script)
  if(CMAKE_SYSTEM_NAME STREQUAL "Linux")
    set_target_properties(${target} PROPERTIES LINK_DEPENDS ${script})
    target_link_options(${target} PRIVATE LINKER:--version-script=${script} ${ARGN})
  endif()
endfunction()

# The folder of a binary, in its own search path.
if(APPLE)
  set(convops_origin @loader_path)
else()
  set(convops_origin $ORIGIN)
endif()

# The names that MSVC looks for, and one folder for programs and the libraries that they load.
if(WIN32)
  set(CMAKE_SHARED_LIBRARY_PREFIX "")
  set(CMAKE_SHARED_MODULE_PREFIX "")
  set(CMAKE_IMPORT_LIBRARY_PREFIX "")
  set(CMAKE_IMPORT_LIBRARY_SUFFIX .lib)
  set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${CMAKE_RUNTIME_OUTPUT_DIRECTORY})
  add_link_options(-static)  # the C++ runtime, which Windows lacks
elseif(APPLE)
  set(CMAKE_SHARED_MODULE_SUFFIX .dylib)
endif()

find_program(CONVOPS_CCACHE ccache)
if(CONVOPS_CCACHE AND NOT DEFINED CMAKE_CXX_COMPILER_LAUNCHER)
  # Relative paths let checkouts in different folders share a cache.
  set(CMAKE_CXX_COMPILER_LAUNCHER ${CMAKE_COMMAND} -E env CCACHE_BASEDIR=${PROJECT_SOURCE_DIR}
      CCACHE_NOHASHDIR=1 ${CONVOPS_CCACHE})
endif()

set(convops_flags -Wall -Wextra -Wshadow -Wno-missing-field-initializers -fno-math-errno)
if(CMAKE_SYSTEM_NAME STREQUAL "Linux")
  list(APPEND convops_flags -fno-semantic-interposition)
endif()
if(CONVOPS_WERROR)
  list(APPEND convops_flags -Werror)
endif()
if(CONVOPS_SANITIZE)
  list(APPEND convops_flags -fsanitize=${CONVOPS_SANITIZE} -fno-sanitize-recover=all -g1)
  add_link_options(-fsanitize=${CONVOPS_SANITIZE})
endif()
# Clang's check of returned locals moves frames to a stack of its own, which knows nothing of the
# emulator's fibers. The fuzzers keep it.
if(CONVOPS_SANITIZE MATCHES address AND NOT CONVOPS_SANITIZE MATCHES fuzzer)
  list(APPEND convops_flags $<$<CXX_COMPILER_ID:Clang>:-fsanitize-address-use-after-return=never>)
endif()

# Linked privately by the project's own targets, and so kept away from fetched dependencies.
add_library(convops_settings INTERFACE)
target_compile_options(convops_settings INTERFACE "$<$<COMPILE_LANGUAGE:C,CXX>:${convops_flags}>")

# Kernels are sanitized for their accesses alone, and the fuzzers run none. Checks of each index and
# each local variable would keep their tiles out of registers, and make the build many times longer.
if(CONVOPS_SANITIZE MATCHES fuzzer)
  set(convops_lean_sanitizing -fno-sanitize=all)
elseif(CONVOPS_SANITIZE MATCHES address)
  set(convops_lean_sanitizing -fno-sanitize=undefined -fno-sanitize-address-use-after-scope)
endif()
# A target, because a target's own options come before those of convops_settings and would lose.
add_library(convops_lean_settings INTERFACE)
target_compile_options(convops_lean_settings INTERFACE ${convops_lean_sanitizing})

# Compiles the sources of each folder as one file, which takes a third of the time: most of it goes
# on the same headers. So no two files of a folder may keep one name to themselves. A source with
# options of its own stays apart.
function(convops_compile_by_folder)
  foreach(target IN LISTS ARGN)
    set_target_properties(${target} PROPERTIES UNITY_BUILD ${CONVOPS_UNITY} UNITY_BUILD_MODE GROUP)
    get_target_property(sources ${target} SOURCES)
    foreach(source IN LISTS sources)
      cmake_path(GET source PARENT_PATH folder)
      string(MAKE_C_IDENTIFIER "in_${folder}" group)
      set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${group})
    endforeach()
  endforeach()
endfunction()
