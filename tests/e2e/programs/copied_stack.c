// Two coroutines take turns on one stack, which is copied out and in.
#include "program.h"

#include <string.h>
#include <ucontext.h>

enum { SIZE = 1 << 16 };

static char stack[SIZE], saved[2][SIZE];
static ucontext_t scheduler, contexts[2];

KEEP void suspend(int which) { swapcontext(&contexts[which], &scheduler); }

KEEP void step(int which) { suspend(which); }

KEEP void first(void) {
  for (;;) step(0);
}

KEEP void second(void) {
  for (;;) suspend(1);
}

KEEP void take_turn(int which, int is_new) {
  memcpy(stack, saved[which], SIZE);
  if (is_new) {
    getcontext(&contexts[which]);
    contexts[which].uc_stack = (stack_t){.ss_sp = stack, .ss_size = SIZE};
    makecontext(&contexts[which], which == 0 ? first : second, 0);
  }
  swapcontext(&scheduler, &contexts[which]);
  memcpy(saved[which], stack, SIZE);
}

int main(void) {
  for (int turn = 0; turn < 10; turn++) take_turn(turn % 2, turn < 2);
}
