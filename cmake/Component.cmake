# Each folder of src/ is one library, with its unit tests (*_test.cpp) and fuzzers (*_fuzz.cpp)
# beside the source.

add_library(sonde_warnings INTERFACE)
target_compile_options(sonde_warnings INTERFACE -Wall -Wextra -Wshadow
                       -Wno-missing-field-initializers $<$<BOOL:${SONDE_WERROR}>:-Werror>)

add_library(sonde_host INTERFACE)
target_include_directories(sonde_host INTERFACE ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(sonde_host INTERFACE sonde_warnings fmt::fmt Threads::Threads)
if(CMAKE_SIZEOF_VOID_P EQUAL 4)
  target_compile_definitions(sonde_host INTERFACE _FILE_OFFSET_BITS=64 _TIME_BITS=64)
  target_compile_options(sonde_host INTERFACE -Wno-psabi)  # Notes on changes in GCC 7.
  target_link_libraries(sonde_host INTERFACE atomic)
endif()
if(SONDE_SANITIZE)
  # With so many checks, -O2 takes much longer to compile and gains little.
  target_compile_options(sonde_host INTERFACE -O1 -fsanitize=${SONDE_SANITIZE}
                         -fno-sanitize-recover=all -fno-omit-frame-pointer)
  target_link_options(sonde_host INTERFACE -fsanitize=${SONDE_SANITIZE})
endif()
if(SONDE_FUZZ)
  target_compile_options(sonde_host INTERFACE $<$<COMPILE_LANGUAGE:CXX>:-fsanitize=fuzzer-no-link>)
  add_custom_target(fuzzers)
endif()

if(SONDE_TESTS)
  enable_testing()
  include(GoogleTest)
  find_package(GTest REQUIRED)
  find_package(rapidcheck REQUIRED)
endif()

# sonde_component(NAME [USES component...] [LIBRARIES target...])
function(sonde_component name)
  cmake_parse_arguments(arg "" "" "USES;LIBRARIES" ${ARGN})
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
  file(GLOB_RECURSE tests CONFIGURE_DEPENDS *_test.cpp)
  file(GLOB_RECURSE fuzzers CONFIGURE_DEPENDS *_fuzz.cpp)
  list(FILTER sources EXCLUDE REGEX "(_test|_fuzz|/main)\\.cpp$")
  list(TRANSFORM arg_USES PREPEND sonde_)

  add_library(sonde_${name} STATIC ${sources})
  target_link_libraries(sonde_${name} PUBLIC sonde_host ${arg_USES} ${arg_LIBRARIES})
  if(NOT name STREQUAL "base")
    target_link_libraries(sonde_${name} PUBLIC sonde_base)
  endif()

  if(SONDE_TESTS AND tests)
    add_executable(${name}_test ${tests})
    target_link_libraries(${name}_test sonde_${name} GTest::gmock_main rapidcheck)
    set_target_properties(${name}_test PROPERTIES
                          RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
    gtest_discover_tests(${name}_test TEST_PREFIX ${name}. DISCOVERY_MODE PRE_TEST NO_PRETTY_VALUES
                         DISCOVERY_TIMEOUT 60 PROPERTIES ENVIRONMENT RC_PARAMS=seed=1)
  endif()

  foreach(source ${fuzzers})
    cmake_path(GET source STEM stem)
    set(fuzzer ${name}_${stem})
    if(SONDE_FUZZ)
      add_executable(${fuzzer} ${source})
      add_dependencies(fuzzers ${fuzzer})
      target_link_options(${fuzzer} PRIVATE -fsanitize=fuzzer)
      set_target_properties(${fuzzer} PROPERTIES
                            RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/fuzzers)
    elseif(SONDE_TESTS)
      add_library(${fuzzer} OBJECT ${source})  # So that it is compiled and linted all the same.
    else()
      continue()
    endif()
    target_link_libraries(${fuzzer} PRIVATE sonde_${name})
  endforeach()
endfunction()
