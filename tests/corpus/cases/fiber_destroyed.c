// Checks fibers that are dropped while suspended, and whose stacks are then used again.
// builds: gcc-O2 clang-O2
// calls: user fiber_body 200
// edge: fiber_body descend 200
// edge: descend descend 400
// edge: main start_and_drop 200
// edge: start_and_drop drop 200
// under: descend user fiber_body 0
#include "case.h"

#include <sys/mman.h>
#include <ucontext.h>

enum { STACK = 1 << 16 };

static ucontext_t scheduler, fiber;
static unsigned sum;

KEEP unsigned descend(unsigned depth) {
  sum += mix(depth);
  return mix(depth == 1 ? (unsigned)swapcontext(&fiber, &scheduler) : descend(depth - 1));
}

KEEP void fiber_body(void) { mix(descend(3)); }
KEEP void drop(void* stack) { CHECK(munmap(stack, STACK) == 0); }

KEEP void start_and_drop(void) {
  CHECK(getcontext(&fiber) == 0);
  void* stack = mmap(NULL, STACK, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  fiber.uc_stack = (stack_t){.ss_sp = stack, .ss_size = STACK};
  makecontext(&fiber, fiber_body, 0);
  CHECK(swapcontext(&scheduler, &fiber) == 0);
  drop(fiber.uc_stack.ss_sp);
  barrier();
}

int main(void) {
  for (int i = 0; i < 200; i++) start_and_drop();
  printf("%u\n", sum);
}
