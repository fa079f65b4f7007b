# A toolchain file for the cross compilers of Debian and Ubuntu, and a model for others:
#
#   cmake --toolchain cmake/debian-cross.cmake -DSONDE_TRIPLE=aarch64-linux-gnu -DCMAKE_SYSROOT=DIR
#
# DIR holds the libraries for that CPU.
list(APPEND CMAKE_TRY_COMPILE_PLATFORM_VARIABLES SONDE_TRIPLE)
set(CMAKE_SYSTEM_NAME Linux)
string(REGEX MATCH "^[^-]+" CMAKE_SYSTEM_PROCESSOR "${SONDE_TRIPLE}")
set(CMAKE_C_COMPILER ${SONDE_TRIPLE}-gcc)
set(CMAKE_CXX_COMPILER ${SONDE_TRIPLE}-g++)
set(CMAKE_FIND_ROOT_PATH_MODE_PROGRAM NEVER)
foreach(kind LIBRARY INCLUDE PACKAGE)
  set(CMAKE_FIND_ROOT_PATH_MODE_${kind} ONLY)
endforeach()

string(REPLACE i686 i386 multiarch "${SONDE_TRIPLE}")
set(ENV{PKG_CONFIG_SYSROOT_DIR} ${CMAKE_SYSROOT})
set(ENV{PKG_CONFIG_LIBDIR}
    ${CMAKE_SYSROOT}/usr/lib/${multiarch}/pkgconfig:${CMAKE_SYSROOT}/usr/share/pkgconfig)
