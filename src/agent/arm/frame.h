// What probes.S keeps on the stack, and how it tells personality.cpp.
#pragma once

// Every probe pushes ip and the return address, unless its thunk has, and then r0 to r11, ip and
// lr.
#define FRAME_R7 28
#define FRAME_IP 48
#define FRAME_LR 52
#define FRAME_RETURN 60
#define FRAME_SIZE 64

// Values of UnwindRow::saved. The first two are those of abi/arm/thunk.h; the others are bits.
#define SAVED_NOTHING 0
#define SAVED_IP_AND_LR 1
#define SAVED_SITE 2    // In place of the return address, there is that of its Site.
#define SAVED_FRAME 4   // A whole frame, at the stack pointer.
#define SAVED_BY_R11 8  // It is where r11 points.
