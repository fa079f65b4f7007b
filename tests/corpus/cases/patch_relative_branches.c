// Checks first instructions that depend on their own address: each branch, and a call for the PC.
// builds: gcc-O2 gcc-O2-nopie
// arch: x86_64 i386
// edge: main short_branch 10
// edge: main counter_branch 10
// edge: main counted_loop 10
// edge: main jump_over 10
// edge: main own_address 10
// edge: main jump_through_memory 10
// edge: jump_through_memory target 10
#include "x86.h"

// On both CPUs, the first argument is there to test and one of the last two is in ecx.
typedef IN_REGISTERS unsigned Function(unsigned a, unsigned b, unsigned c, unsigned long d);
Function short_branch, counter_branch, counted_loop, jump_over, jump_through_memory;
char* own_address(void);

KEEP IN_REGISTERS unsigned target(unsigned x) { return mix(x); }
__attribute__((used)) unsigned(IN_REGISTERS* target_pointer)(unsigned) = target;

#define TWO_ENDS "; mov $1, %eax; ret; 1: mov $2, %eax; ret"

ASM_FUNCTION(short_branch, 16, X86("test %edi, %edi", "test %eax, %eax") "; jz 1f" TWO_ENDS);
ASM_FUNCTION(counter_branch, 16, X86("jrcxz 1f", "jecxz 1f") TWO_ENDS);
ASM_FUNCTION(counted_loop, 16, "loop 1f" TWO_ENDS);
ASM_FUNCTION(jump_over, 16, "jmp 1f" TWO_ENDS);
ASM_FUNCTION(own_address, 16, "call 1f; 1: pop " X86("%rax", "%eax") "; ret");
ASM_FUNCTION(jump_through_memory, 16,
             X86("jmp *target_pointer(%rip)", FIND_GOT(ecx) "jmp *target_pointer@GOTOFF(%ecx)"));

int main(void) {
  Function* volatile functions[] = {short_branch, counter_branch, counted_loop, jump_over,
                                    jump_through_memory};
  for (int i = 0; i < 10; i++) {
    for (int j = 0; j < 5; j++) printf("%u ", functions[j](i, 0, i, i));
    printf("%td\n", own_address() - (char*)own_address);
  }
}
