// Checks a handler that reads and changes the registers, which it gets by value without SA_SIGINFO.
// builds: gcc-O2
// also: gcc-O2-static
// arch: i386
// edge: trap skip_trap 10
#include "x86.h"

#include <signal.h>

IN_REGISTERS unsigned trap(unsigned);

ASM_FUNCTION(trap, 16, "add $1000, %eax; ud2; ret");

KEEP void skip_trap(int number, volatile struct sigcontext context) {
  context.eax = mix(context.eax + number);
  context.eip += 2;
}

int main(void) {
  void* handler = skip_trap;
  signal(SIGILL, handler);
  for (unsigned i = 0; i < 10; i++) printf("%u\n", trap(i));
}
