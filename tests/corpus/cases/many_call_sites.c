// Checks 100000 different call sites, more than any table starts with.
// builds: gcc-O2
// arch: x86_64
// edge: call_from_everywhere increment 200000
// edge: main call_from_everywhere 2
#include "case.h"

unsigned call_from_everywhere(unsigned);

ASM_FUNCTION(increment, 16, "add $1000, %eax; ret");
ASM_FUNCTION(call_from_everywhere, 16,
             "mov %edi, %eax\n"
             "push %rbx; .cfi_adjust_cfa_offset 8\n"
             ".rept 100000; call increment; .endr\n"
             "pop %rbx; .cfi_adjust_cfa_offset -8\n"
             "ret");

int main(void) { printf("%u\n", call_from_everywhere(call_from_everywhere(0))); }
