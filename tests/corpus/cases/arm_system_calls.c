// Checks system calls that are conditional, looped to, or squeezed between a pool and a return.
// builds: gcc-O2 gcc-O2-static
// arch: arm
// edge: main arm_call 10
// edge: main arm_call_if 10
// edge: main thumb_call 10
// edge: main thumb_loop 10
// edge: main thumb_call_if 10
// edge: main by_number 10
// under: arm_call syscall getppid 10
// under: arm_call_if syscall getppid 4
// under: thumb_call syscall getppid 10
// under: thumb_loop syscall getppid 55
// under: thumb_call_if syscall getppid 3
// under: by_number syscall getppid 10
#include "arm.h"

Function arm_call, arm_call_if, thumb_call, thumb_loop, thumb_call_if, by_number;

#define OPEN "push {r7, lr}; movs r7, #64\n"  // getppid
#define CLOSE "\nmovs r0, #0; pop {r7, pc}"

ARM(arm_call, OPEN "cmp r0, #5; svc 0; movlo r0, #1; movhs r0, #2; pop {r7, pc}");
ARM(arm_call_if, OPEN "cmp r0, #4; svclo 0" CLOSE);
ODD_THUMB(thumb_call, OPEN "svc 0" CLOSE);
THUMB(thumb_loop, OPEN "movs r1, r0; 1: svc 0; subs r1, #1; bpl 1b" CLOSE);
#if __ARM_ARCH >= 7
THUMB(thumb_call_if, OPEN "cmp r0, #3; itt lo; movlo r0, #0; svclo 0" CLOSE);
#else
THUMB(thumb_call_if, OPEN "cmp r0, #3; bhs 1f; svc 0; 1:" CLOSE);
#endif

// The shape of glibc's __libc_do_syscall.
THUMB(with_number, "push {r7, lr}; mov r7, ip; svc 0; pop {r7, pc}");
NEXT_THUMB(by_number, "push {r7, lr}; movs r0, #64; mov ip, r0; bl with_number" CLOSE);

int main(void) {
  CALL_ALL(arm_call, arm_call_if, thumb_call, thumb_loop, thumb_call_if, by_number);
}
