// Checks a program that turns on the CPU's shadow stack, which faults on a redirected return.
// builds: gcc-O2-cet
// arch: x86_64
// calls: user work 100
#include "case.h"

#include <sys/syscall.h>

enum { ENABLE = 0x5001, SHADOW_STACK = 1 };

KEEP unsigned work(unsigned x) { return mix(x); }

// No frame that is open when the shadow stack starts can return, so the system call is inline.
int main(void) {
  long result = SYS_arch_prctl;
  __asm__ volatile("syscall" : "+a"(result) : "D"(ENABLE), "S"(SHADOW_STACK) : "rcx", "r11");
  NEED(result == 0, "a CPU and a kernel with shadow stacks");
  unsigned sum = 0;
  for (int i = 0; i < 100; i++) sum = work(sum);
  dprintf(STDOUT_FILENO, "%u\n", sum);
  _exit(0);
}
