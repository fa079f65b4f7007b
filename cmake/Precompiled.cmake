# Compiles the standard library's headers once, and not for each file, which saves a third of the
# build. -DCMAKE_DISABLE_PRECOMPILE_HEADERS=ON turns it off, and so does a launcher such as ccache,
# which could then cache nothing. The recorder alone has few files. Include this after the components.
if(CMAKE_DISABLE_PRECOMPILE_HEADERS OR CMAKE_CXX_COMPILER_LAUNCHER OR SONDE_RECORDER_ONLY)
  return()
endif()

# A file with options of its own reads the headers as text.
function(sonde_precompile name)
  file(CONFIGURE OUTPUT ${name}.cpp CONTENT "")
  set(CMAKE_PCH_WARN_INVALID OFF)
  add_library(${name} OBJECT ${CMAKE_CURRENT_BINARY_DIR}/${name}.cpp)
  target_link_libraries(${name} PRIVATE sonde_host)
  list(TRANSFORM ARGN REPLACE "(.+)" "$<$<COMPILE_LANGUAGE:CXX>:<\\1$<ANGLE-R>>")
  target_precompile_headers(${name} PRIVATE ${ARGN})
endfunction()

set(headers algorithm array atomic chrono cmath deque functional map memory mutex numeric optional
            set span string string_view thread unordered_map unordered_set variant vector fmt/core.h)
sonde_precompile(sonde_headers ${headers})
if(SONDE_TESTS)
  sonde_precompile(sonde_test_headers ${headers} gmock/gmock.h)
  target_link_libraries(sonde_test_headers PRIVATE GTest::gmock)
  # Optimising the tests' own code takes far longer than it saves.
  target_compile_options(sonde_test_headers PRIVATE -O0)
endif()

get_directory_property(folders SUBDIRECTORIES)
foreach(folder ${folders})
  cmake_path(GET folder FILENAME name)
  if(TARGET sonde_${name} AND NOT name STREQUAL "abi")
    set_target_properties(sonde_${name} PROPERTIES PCH_WARN_INVALID OFF)
    target_precompile_headers(sonde_${name} REUSE_FROM sonde_headers)
  endif()
  if(TARGET ${name}_test)
    target_compile_options(${name}_test PRIVATE -O0)
    set_target_properties(${name}_test PROPERTIES PCH_WARN_INVALID OFF)
    target_precompile_headers(${name}_test REUSE_FROM sonde_test_headers)
  endif()
endforeach()
