// Checks tail calls by a conditional jump, short and long, to a function and to an import.
// builds: gcc-O2 gcc-O2-nopie
// arch: x86_64
// calls: library toupper 5
// edge: main choose 20
// edge: choose near_target 10
// edge: choose far_target 5
// edge: choose toupper 5
#include "case.h"

unsigned choose(unsigned);

KEEP unsigned far_target(unsigned x) { return mix(x); }

ASM_FUNCTION(choose, 16,
             "test $1, %dil\n"
             ".byte 0x75, near_target - . - 1\n"  // A short jnz.
             "test $2, %dil\n"
             "jnz far_target\n"
             "jz toupper@PLT\n"
             "ud2");
ASM_FUNCTION(near_target, 16, "lea 1000(%rdi), %eax; ret");

int main(void) {
  for (int i = 0; i < 20; i++) printf("%u\n", choose('a' + i));
}
