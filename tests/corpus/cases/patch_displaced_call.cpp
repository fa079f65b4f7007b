// Checks that an exception passes a call in the first 5 bytes, direct and indirect.
// builds: gcc-O2 clang-O2-llvm-unwind
// arch: x86_64 i386
// edge: main direct 10
// edge: main indirect 10
// edge: direct fail_if_odd 10
// edge: indirect fail_if_odd 10
#include "x86.h"

extern "C" {
IN_REGISTERS unsigned direct(unsigned);
IN_REGISTERS unsigned indirect(unsigned, unsigned(IN_REGISTERS*)(unsigned));

KEEP IN_REGISTERS unsigned fail_if_odd(unsigned x) {
  if (x % 2) throw x;
  return mix(x);
}
}

#define AROUND(call) OPEN_FRAME call CLOSE_FRAME "inc %eax; ret"

ASM_FUNCTION(direct, 16, AROUND("call fail_if_odd"));
ASM_FUNCTION(indirect, 16, AROUND(X86("call *%rsi", "call *%edx")));  // Returns to byte 3 or 5.

int main() {
  for (unsigned i = 0; i < 20; i++) {
    try {
      printf("%u\n", i < 10 ? direct(i) : indirect(i, fail_if_odd));
    } catch (unsigned thrown) {
      printf("threw %u\n", thrown);
    }
  }
}
