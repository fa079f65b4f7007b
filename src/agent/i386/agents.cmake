# The 64-bit kernel headers serve both modes, and -m32 alone would not look there.
sonde_agent(i386 FOLDERS x86 UNALIGNED -mpreferred-stack-boundary=2
  FLAGS -m32 -march=i686 -malign-double -fcf-protection=none
  -idirafter/usr/include/${CMAKE_LIBRARY_ARCHITECTURE})
