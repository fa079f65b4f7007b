// Checks calls on a misaligned stack, and on one with 512 bytes left above a guard page.
// builds: gcc-O2
// also: musl-O2
// arch: x86_64 i386
// calls: user outer 16000
// edge: outer inner 16000
// edge: main call_on_stack 16000
#include "x86.h"

#include <sys/mman.h>

IN_REGISTERS unsigned call_on_stack(unsigned x, char* top);

#ifdef __i386__
ASM_FUNCTION(inner, 16, "lea 1000(%eax), %eax; ret");
ASM_FUNCTION(outer, 16, "add $1000, %eax; call inner; inc %eax; ret");
ASM_FUNCTION(call_on_stack, 16,
             "push %ebp; .cfi_adjust_cfa_offset 4; .cfi_offset %ebp, -8\n"
             "mov %esp, %ebp; .cfi_def_cfa_register %ebp\n"
             "mov %edx, %esp\n"
             "call outer\n"
             "leave; .cfi_def_cfa %esp, 4\n"
             "ret");
#else
ASM_FUNCTION(inner, 16, "lea 1000(%rdi), %eax; ret");
ASM_FUNCTION(outer, 16, "add $1000, %edi; call inner; inc %eax; ret");
ASM_FUNCTION(call_on_stack, 16,
             "push %rbp; .cfi_adjust_cfa_offset 8; .cfi_offset %rbp, -16\n"
             "mov %rsp, %rbp; .cfi_def_cfa_register %rbp\n"
             "mov %rsi, %rsp\n"
             "call outer\n"
             "leave; .cfi_def_cfa %rsp, 8\n"
             "ret");
#endif

int main(void) {
  char* guard = mmap(NULL, 8192, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  CHECK(guard != MAP_FAILED && mprotect(guard, 4096, PROT_NONE) == 0);
  unsigned sum = 0;
  for (int i = 0; i < 16000; i++) sum = call_on_stack(sum, guard + 4096 + 512 + i % 16);
  printf("%u\n", sum);
}
