// Checks 100000 different call sites, more than any table starts with.
// builds: gcc-O2
// arch: x86_64 i386 arm64 arm
// edge: call_from_everywhere increment 200000
// edge: main call_from_everywhere 2
#include "case.h"

unsigned call_from_everywhere(unsigned);

#if defined(__x86_64__)
ASM_FUNCTION(increment, 16, "add $1000, %eax; ret");
ASM_FUNCTION(call_from_everywhere, 16,
             "mov %edi, %eax\n"
             "push %rbx; .cfi_adjust_cfa_offset 8\n"
             ".rept 100000; call increment; .endr\n"
             "pop %rbx; .cfi_adjust_cfa_offset -8\n"
             "ret");
#elif defined(__i386__)
ASM_FUNCTION(increment, 16, "add $1000, %eax; ret");
ASM_FUNCTION(call_from_everywhere, 16,
             "mov 4(%esp), %eax; .rept 100000; call increment; .endr; ret");
#elif defined(__aarch64__)
ASM_FUNCTION(increment, 16, "add w0, w0, 1000; ret");
ASM_FUNCTION(call_from_everywhere, 16,
             "stp x29, x30, [sp, -16]!; .rept 100000; bl increment; .endr\n"
             "ldp x29, x30, [sp], 16; ret");
#else
__asm__(".arm");
ASM_FUNCTION(increment, 16, "add r0, r0, #1000; bx lr");
ASM_FUNCTION(call_from_everywhere, 16,
             "push {r4, lr}; .rept 100000; bl increment; .endr; pop {r4, pc}");
#endif

int main(void) { printf("%u\n", call_from_everywhere(call_from_everywhere(0))); }
