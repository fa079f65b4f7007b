cmake_minimum_required(VERSION 3.22)
project(sonde VERSION 0.1.0 LANGUAGES C CXX ASM)

option(SONDE_TESTS "Build the unit tests" OFF)
option(SONDE_FUZZ "Build the fuzzers, which needs clang" OFF)
option(SONDE_WERROR "Treat compiler warnings as errors" OFF)
set(SONDE_SANITIZE "" CACHE STRING "Sanitizers for the host side, such as address,undefined")

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()
set(CMAKE_CXX_FLAGS_RELEASE "-O2")
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)

find_package(PkgConfig REQUIRED)
find_package(Threads REQUIRED)
find_package(fmt REQUIRED)
include(cmake/Component.cmake)
include(cmake/Cpu.cmake)

# In the order of their dependencies. docs/architecture.md says what each one is for.
foreach(component base abi agent binary symbols code patch callgraph trace calls kernel inject capture record
                  analyze report cli)
  add_subdirectory(src/${component})
endforeach()
