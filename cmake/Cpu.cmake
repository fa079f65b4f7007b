# Sets SONDE_CPU to the name of the folders that hold the code for the compiler's CPU, and
# SONDE_CPU_FAMILY to that of those which it shares with its kin.
if(CMAKE_SYSTEM_PROCESSOR MATCHES "^(x86_64|amd64|i.86)$")
  set(SONDE_CPU_FAMILY x86)
  set(cpus i386 x86_64)
elseif(CMAKE_SYSTEM_PROCESSOR MATCHES "^(aarch64|arm)")
  set(cpus arm arm64)
else()
  message(FATAL_ERROR "sonde builds for x86-64, i386, arm64 and 32-bit ARM, "
                      "and not for ${CMAKE_SYSTEM_PROCESSOR}")
endif()
# A 32-bit system may run on a 64-bit kernel.
math(EXPR index "${CMAKE_SIZEOF_VOID_P} / 8")
list(GET cpus ${index} SONDE_CPU)
if(NOT SONDE_CPU_FAMILY)
  set(SONDE_CPU_FAMILY ${SONDE_CPU})
endif()

# SONDE_RECORDER_CPU is the kind of board that the recorder serves. Of the two for 32-bit ARM, armel
# is that which asks less of the CPU than ARMv7 with hard floats.
set(SONDE_RECORDER_CPU ${SONDE_CPU})
if(SONDE_CPU STREQUAL arm)
  include(CheckCXXSourceCompiles)
  check_cxx_source_compiles("int main() { static_assert(__ARM_PCS_VFP && __ARM_ARCH >= 7); }"
                            SONDE_IS_ARMHF)
  set(SONDE_RECORDER_CPU armel)
  if(SONDE_IS_ARMHF)
    set(SONDE_RECORDER_CPU armhf)
  endif()
endif()
