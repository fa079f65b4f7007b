// Checks a symbol that is entered by a jump, with data where a return address would be.
// builds: gcc-O2
// arch: x86_64 i386
// edge: main push_and_jump 10
// edge: main after 10
#include "x86.h"

IN_REGISTERS unsigned long push_and_jump(unsigned long);

ASM_FUNCTION(push_and_jump, 16,
             X86("lea 1000(%rdi), %rax; push %rax" GREW(8),
                 "add $1000, %eax; push %eax" GREW(4)) "jmp pop_and_return");
ASM_FUNCTION(pop_and_return, 16,
             X86(GREW(8) "pop %rax" GREW(-8), GREW(4) "pop %eax" GREW(-4)) "add $1000, %eax; ret");

KEEP unsigned after(unsigned x) { return mix(x); }

int main(void) {
  for (int i = 0; i < 10; i++) printf("%u\n", after(push_and_jump(i)));
}
