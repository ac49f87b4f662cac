# The suites are compiled in, so that the profiler works wherever it is copied.
file(GLOB suite_files CONFIGURE_DEPENDS suites/*.jsonl)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${suite_files})
set(suite_rows "")
foreach(path IN LISTS suite_files)
  cmake_path(GET path STEM name)
  file(READ ${path} text)
  string(APPEND suite_rows "{\"${name}\", R\"suite(${text})suite\"},\n")
endforeach()
file(CONFIGURE OUTPUT suites.inc CONTENT "@suite_rows@" @ONLY)

add_executable(convops-profiler
  bench.cpp
  clock.cpp
  db.cpp
  inspect.cpp
  jobs.cpp
  main.cpp
  peer.cpp
  problem_text.cpp
  progress.cpp
  report.cpp
  settings.cpp
  tune.cpp
  workload.cpp)
target_include_directories(convops-profiler PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(convops-profiler PRIVATE
  convops convops_settings convops::cli11 convops_fmt convops::json)
target_compile_options(convops-profiler PRIVATE $<$<CONFIG:Release>:-O1>)

file(RELATIVE_PATH bin_to_lib ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
set_target_properties(convops-profiler PROPERTIES
  INSTALL_RPATH "$ORIGIN/${bin_to_lib}")

if(convops_has_onednn)
  message(STATUS "The profiler can race oneDNN: ${CONVOPS_ONEDNN_LIBRARY}")
  target_sources(convops-profiler PRIVATE peer_onednn.cpp)
  target_include_directories(convops-profiler SYSTEM PRIVATE ${CONVOPS_ONEDNN_INCLUDE_DIR})
  target_link_libraries(convops-profiler PRIVATE ${CONVOPS_ONEDNN_LIBRARY})
  # By flag, not by path: the loader gives the whole process the one OpenMP runtime beside oneDNN.
  target_link_options(convops-profiler PRIVATE ${OpenMP_CXX_FLAGS})
  set_property(SOURCE peer.cpp APPEND PROPERTY COMPILE_DEFINITIONS CONVOPS_HAS_ONEDNN)
  # oneDNN may bring a newer C++ runtime than the system's, which the loader finds beside it.
  target_link_options(convops-profiler PRIVATE LINKER:--allow-shlib-undefined)
  cmake_path(GET CONVOPS_ONEDNN_LIBRARY PARENT_PATH onednn_folder)
  set_property(TARGET convops-profiler APPEND PROPERTY INSTALL_RPATH ${onednn_folder})
endif()
