# Before ARMv7, atomics and the thread pointer come from the kernel's helpers.
include(CheckSourceCompiles)
set(CMAKE_TRY_COMPILE_TARGET_TYPE STATIC_LIBRARY)
check_source_compiles(CXX "static_assert(__ARM_ARCH >= 7);" SONDE_HAS_ARMV7)
if(SONDE_HAS_ARMV7)
  set(arch FLAGS -march=armv7-a)
else()
  set(arch FOLDERS arm/v5 FLAGS -march=armv5te)
endif()
# r11 holds the frame by which personality.cpp unwinds all of the C++ code at once.
sonde_agent(arm ${arch} -marm -mfloat-abi=soft -ffixed-r11 -fomit-frame-pointer
            -fno-asynchronous-unwind-tables -fno-unwind-tables)
# The kernel's headers would give uintptr_t another type in the files that have them first.
target_compile_options(agent_arm PRIVATE "$<$<COMPILE_LANGUAGE:CXX>:-include;stdint.h>")
