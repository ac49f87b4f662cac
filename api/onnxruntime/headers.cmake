# Sets CONVOPS_ONNXRUNTIME_INCLUDE_DIR to ONNX Runtime's headers: the system's, or those that
# scripts/install-deps put in .deps, or else a pinned release. Neither its wheel nor Debian 12 has
# them, and its repository is too large to clone for five files.

set(release 1.24.2)
set(fetched ${CMAKE_CURRENT_BINARY_DIR}/fetched)

# The header that is looked for came with 1.24, the oldest that serves.
macro(find_headers)
  find_path(CONVOPS_ONNXRUNTIME_INCLUDE_DIR onnxruntime_env_config_keys.h
            HINTS ${PROJECT_SOURCE_DIR}/.deps/onnxruntime/include ${fetched}/include
            PATH_SUFFIXES onnxruntime onnxruntime/core/session)
endmacro()

find_headers()
find_program(CONVOPS_MICROMAMBA micromamba)
if(NOT CONVOPS_ONNXRUNTIME_INCLUDE_DIR AND CONVOPS_MICROMAMBA)
  message(STATUS "ONNX Runtime's headers were not found: fetching ${release} from conda-forge")
  execute_process(COMMAND ${CONVOPS_MICROMAMBA} create --quiet --yes --no-deps --prefix ${fetched}
                          --channel conda-forge "onnxruntime-cpp=${release}=*cpu")
  find_headers()
endif()

if(NOT CONVOPS_ONNXRUNTIME_INCLUDE_DIR)
  message(STATUS "ONNX Runtime's headers were not found: fetching ${release} from its repository")
  set(source https://raw.githubusercontent.com/microsoft/onnxruntime/v${release})
  # The one that is looked for comes last, so it is there only if all the others are.
  foreach(name c_api ep_c_api cxx_api cxx_inline float16 env_config_keys)
    set(header include/onnxruntime/core/session/onnxruntime_${name}.h)
    file(DOWNLOAD ${source}/${header} ${fetched}/${header} STATUS status TIMEOUT 60 TLS_VERIFY ON)
    if(NOT status MATCHES "^0;")
      file(REMOVE ${fetched}/${header})
      break()
    endif()
  endforeach()
  find_headers()
endif()
