// Checks fibers that a trampoline starts on small stacks, side by side inside main's frame.
// builds: gcc-O2 clang-O2
// arch: x86_64 i386
// edge: main round_robin 50
// edge: first first_leaf 50
// edge: second second_leaf 50
// under: first user second_leaf 0
#include "x86.h"

IN_REGISTERS void switch_stacks(void** from, void* to);
void trampoline(void);

#ifdef __i386__
ASM_FUNCTION(switch_stacks, 16,
             "push %ebp; push %ebx; push %esi; push %edi; push %esi; push %edi\n"
             "mov %esp, (%eax); mov %edx, %esp\n"
             "pop %edi; pop %esi; pop %edi; pop %esi; pop %ebx; pop %ebp; ret");
#else
ASM_FUNCTION(switch_stacks, 16,
             "push %rbp; push %rbx; push %r12; push %r13; push %r14; push %r15\n"
             "mov %rsp, (%rdi); mov %rsi, %rsp\n"
             "pop %r15; pop %r14; pop %r13; pop %r12; pop %rbx; pop %rbp; ret");
#endif
ASM_FUNCTION(trampoline, 16,
             X86(".cfi_undefined rip; call *%rbx", ".cfi_undefined eip; call *%ebx") "; ud2");

#include "fibers.h"

int main(void) {
  _Alignas(16) void* stacks[2][WORDS];
  for (int i = 0; i < 2; i++) {
    void** saved = &stacks[i][WORDS - X86(9, 11)];
    saved[4] = i == 0 ? first : second;
    saved[6] = trampoline;
    fibers[i] = saved;
  }
  for (int i = 0; i < 50; i++) round_robin();
  printf("%u\n", sum);
}
