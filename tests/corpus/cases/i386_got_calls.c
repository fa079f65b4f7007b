// Checks calls of one import by every way through the GOT, and a call that only looks like one.
// builds: gcc-O2 gcc-O2-cet gcc-O2-noplt-now gcc-O2-gold gcc-O2-lld gcc-O2-mold
// arch: i386
// calls: library rand_r 50
// edge: call_plt rand_r 10
// edge: call_got rand_r 10
// edge: call_spilled rand_r 10
// edge: call_loaded rand_r 10
// edge: jump_got rand_r 10
// edge: look_alike impostor 10
#include "x86.h"

typedef int Function(unsigned*);
Function call_plt, call_got, call_spilled, call_loaded, jump_got;
int look_alike(unsigned*, char* table);
long slot_offset(void);

#define AROUND(call)                                                           \
  "push %ebx" GREW(4) ".cfi_offset %ebx, -8\n" FIND_GOT(ebx) "push %ebx" GREW( \
      4) "push 12(%esp)" GREW(4) call "; add $8, %esp" GREW(-8) "pop %ebx" GREW(-4) "ret"

ASM_FUNCTION(call_plt, 16, AROUND("call rand_r@PLT"));
ASM_FUNCTION(call_got, 16, AROUND("mov %ebx, %ecx; call *rand_r@GOT(%ecx)"));
ASM_FUNCTION(
    call_spilled, 16,
    AROUND("mov %ebx, 4(%esp); xor %ebx, %ebx; mov 4(%esp), %edx; call *rand_r@GOT(%edx)"));
ASM_FUNCTION(call_loaded, 16, AROUND("mov rand_r@GOT(%ebx), %eax; call *%eax"));
ASM_FUNCTION(jump_got, 16, FIND_GOT(eax) "jmp *rand_r@GOT(%eax)");
ASM_FUNCTION(look_alike, 16,
             AROUND("cmpl $0, 20(%esp); je 1f; mov 20(%esp), %ebx; 1: call *rand_r@GOT(%ebx)"));
ASM_FUNCTION(slot_offset, 16, "xor %eax, %eax; lea rand_r@GOT(%eax), %eax; ret");

KEEP int impostor(unsigned* seed) { return mix(*seed); }

int main(void) {
  Function* table = impostor;
  unsigned seed = 1;
  for (int i = 0; i < 10; i++) {
    printf("%d %d %d %d %d %d\n", call_plt(&seed), call_got(&seed), call_spilled(&seed),
           call_loaded(&seed), jump_got(&seed), look_alike(&seed, (char*)&table - slot_offset()));
  }
}
