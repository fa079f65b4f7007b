// Checks an svc with an operand, which has no probe and so needs the tracepoints.
// builds: gcc-O2
// arch: arm
// edge: main thumb_call 10
// under: thumb_call syscall getppid 10
#include "arm.h"

Function thumb_call;

THUMB(thumb_call, "push {r7, lr}; movs r7, #64; svc 1; movs r0, #0; pop {r7, pc}");  // getppid

int main(void) { CALL_ALL(thumb_call); }
