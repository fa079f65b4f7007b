// An exception and a longjmp land in one function, whose next calls start deeper down the stack.
#include "program.h"

#include <csetjmp>

static jmp_buf target;
static volatile int sink;

KEEP void chosen_throw() { throw 1; }
KEEP void chosen_jump() { longjmp(target, 1); }
KEEP void chosen_work() { sink = 1; }

KEEP void between(long, long, long, long, long, long, long, long) {
  volatile char frame[256];
  frame[0] = 0;
  chosen_work();
  sink = frame[0];
}

KEEP void chosen_top() {
  try {
    chosen_throw();
  } catch (int) {
    sink = 2;
  }
  between(1, 2, 3, 4, 5, 6, 7, 8);
  if (setjmp(target) == 0) chosen_jump();
  between(1, 2, 3, 4, 5, 6, 7, 8);
}

int main() { chosen_top(); }
