// Checks tail calls by a conditional jump, short and long, to a function and to an import.
// builds: gcc-O2-nopie
// arch: i386
// calls: library toupper 5
// edge: main choose 20
// edge: choose near_target 10
// edge: choose far_target 5
// edge: choose toupper 5
#include "case.h"

unsigned choose(unsigned);

KEEP unsigned far_target(unsigned x) { return mix(x); }

ASM_FUNCTION(choose, 16,
             "testb $1, 4(%esp)\n"
             ".byte 0x75, near_target - . - 1\n"  // A short jnz.
             "testb $2, 4(%esp)\n"
             "jnz far_target\n"
             "jz toupper\n"
             "ud2");
ASM_FUNCTION(near_target, 16, "mov 4(%esp), %eax; add $1000, %eax; ret");

int main(void) {
  for (int i = 0; i < 20; i++) printf("%u\n", choose('a' + i));
}
