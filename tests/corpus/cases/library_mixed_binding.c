// Checks one import that is called through the PLT, through the GOT, and by tail calls of both.
// builds: gcc-O2 gcc-O2-cet gcc-O2-gold gcc-O2-lld gcc-O2-mold
// arch: x86_64
// calls: library rand_r 40
// edge: call_plt rand_r 10
// edge: call_got rand_r 10
// edge: jump_plt rand_r 10
// edge: jump_got rand_r 10
#include "case.h"

int call_plt(unsigned*), call_got(unsigned*), jump_plt(unsigned*), jump_got(unsigned*);

#define AROUND(call) \
  "push %rax; .cfi_adjust_cfa_offset 8;" call "; pop %rcx; .cfi_adjust_cfa_offset -8; ret"

ASM_FUNCTION(call_plt, 16, AROUND("call rand_r@PLT"));
ASM_FUNCTION(call_got, 16, AROUND("call *rand_r@GOTPCREL(%rip)"));
ASM_FUNCTION(jump_plt, 16, "jmp rand_r@PLT");
ASM_FUNCTION(jump_got, 16, "jmp *rand_r@GOTPCREL(%rip)");

int main(void) {
  unsigned seed = 1;
  for (int i = 0; i < 10; i++)
    printf("%d %d %d %d\n", call_plt(&seed), call_got(&seed), jump_plt(&seed), jump_got(&seed));
}
