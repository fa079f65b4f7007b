// Checks fibers switched by a few instructions, whose `ret` lands in another fiber.
// builds: gcc-O2 clang-O2
// also: musl-O2
// arch: x86_64 i386
// calls: user fiber_body 2
// calls: user switch_stack 44
// edge: main resume 22
// edge: fiber_body step 22
// edge: step suspend 22
// edge: step work 20
#include "x86.h"

enum { FIBERS = 2, WORDS = 4096, SAVED_REGISTERS = 6 };

IN_REGISTERS void switch_stack(void** from, void* to);

#ifdef __i386__
ASM_FUNCTION(switch_stack, 16,
             "push %ebp; push %ebx; push %esi; push %edi; push %esi; push %edi\n"
             "mov %esp, (%eax); mov %edx, %esp\n"
             "pop %edi; pop %esi; pop %edi; pop %esi; pop %ebx; pop %ebp; ret");
#else
ASM_FUNCTION(switch_stack, 16,
             "push %rbx; push %rbp; push %r12; push %r13; push %r14; push %r15\n"
             "mov %rsp, (%rdi)\n"
             "mov %rsi, %rsp\n"
             "pop %r15; pop %r14; pop %r13; pop %r12; pop %rbp; pop %rbx\n"
             "ret");
#endif

static void* stacks[FIBERS][WORDS] __attribute__((aligned(16)));
static void *scheduler, *fibers[FIBERS];
static unsigned current, sum;

KEEP void work(void) { sum = mix(sum + current); }

KEEP void suspend(void) {
  switch_stack(&fibers[current], scheduler);
  barrier();
}

KEEP void resume(void) {
  switch_stack(&scheduler, fibers[current]);
  barrier();
}

KEEP void step(void) {
  suspend();
  work();
  barrier();
}

// Entered by a `ret`, with no return address above it.
KEEP void fiber_body(void) {
  for (;;) step();
}

int main(void) {
  for (int i = 0; i < FIBERS; i++) {
    stacks[i][WORDS - 2] = (void*)fiber_body;
    fibers[i] = &stacks[i][WORDS - 2 - SAVED_REGISTERS];
  }
  for (int round = 0; round <= 10; round++)
    for (current = 0; current < FIBERS; current++) resume();
  printf("%u\n", sum);
}
