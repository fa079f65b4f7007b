// Checks jumps into another function's first 5 bytes, as hand-written string functions make.
// builds: gcc-O2 gcc-O2-nopie
// arch: x86_64 i386
// calls: user add_to_zero 10
// edge: main add_to_zero 10
// edge: main add_to_one 10
// edge: main add_to_two 10
#include "x86.h"

typedef IN_REGISTERS unsigned Function(unsigned unused, unsigned x);
Function add_to_zero, add_to_one, add_to_two;

ASM_FUNCTION(add_to_one, 16, "mov $1, %eax; jmp .Ladd");
ASM_FUNCTION(add_to_zero, 16,
             "xor %eax, %eax; .Ladd: add " X86("%esi", "%edx") ", %eax; add $1000, %eax; ret");
ASM_FUNCTION(add_to_two, 256, "mov $2, %eax; .rept 100; mov %eax, %eax; .endr; jmp .Ladd");

int main(void) {
  for (int i = 0; i < 10; i++)
    printf("%u %u %u\n", add_to_zero(0, i), add_to_one(0, i), add_to_two(0, i));
}
