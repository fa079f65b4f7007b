// Checks first instructions that depend on their own address: each branch, and a call for the PC.
// builds: gcc-O2 gcc-O2-nopie
// arch: x86_64
// edge: main short_branch 10
// edge: main counter_branch 10
// edge: main counted_loop 10
// edge: main jump_over 10
// edge: main own_address 10
// edge: main jump_through_memory 10
// edge: jump_through_memory target 10
#include "case.h"

typedef unsigned Function(unsigned a, unsigned b, unsigned c, unsigned long rcx);
Function short_branch, counter_branch, counted_loop, jump_over, jump_through_memory;
char* own_address(void);

KEEP unsigned target(unsigned x) { return mix(x); }
__attribute__((used)) unsigned (*target_pointer)(unsigned) = target;

#define TWO_ENDS "; mov $1, %eax; ret; 1: mov $2, %eax; ret"

ASM_FUNCTION(short_branch, 16, "test %edi, %edi; jz 1f" TWO_ENDS);
ASM_FUNCTION(counter_branch, 16, "jrcxz 1f" TWO_ENDS);
ASM_FUNCTION(counted_loop, 16, "loop 1f" TWO_ENDS);
ASM_FUNCTION(jump_over, 16, "jmp 1f" TWO_ENDS);
ASM_FUNCTION(own_address, 16, "call 1f; 1: pop %rax; ret");
ASM_FUNCTION(jump_through_memory, 16, "jmp *target_pointer(%rip)");

int main(void) {
  Function* volatile functions[] = {short_branch, counter_branch, counted_loop, jump_over,
                                    jump_through_memory};
  for (int i = 0; i < 10; i++) {
    for (int j = 0; j < 5; j++) printf("%u ", functions[j](i, 0, 0, i));
    printf("%td\n", own_address() - (char*)own_address);
  }
}
