// Checks a symbol that is entered by a jump, with data where a return address would be.
// builds: gcc-O2
// arch: x86_64
// edge: main push_and_jump 10
// edge: main after 10
#include "case.h"

unsigned long push_and_jump(unsigned long);

ASM_FUNCTION(push_and_jump, 16,
             "lea 1000(%rdi), %rax\n"
             "push %rax; .cfi_adjust_cfa_offset 8\n"
             "jmp pop_and_return");
ASM_FUNCTION(pop_and_return, 16,
             ".cfi_adjust_cfa_offset 8\n"
             "pop %rax; .cfi_adjust_cfa_offset -8\n"
             "add $1000, %rax\n"
             "ret");

KEEP unsigned after(unsigned x) { return mix(x); }

int main(void) {
  for (int i = 0; i < 10; i++) printf("%u\n", after(push_and_jump(i)));
}
