// Checks a fiber whose calls are entered on one thread and return on another.
// builds: gcc-O2 clang-O2
// flags: -pthread
// calls: user fiber_body 1
// calls: user step 10
// calls: user work 10
// edge: thread_body resume 11
// edge: fiber_body step 10
// edge: step work 10
#include "case.h"

#include <pthread.h>
#include <ucontext.h>

static ucontext_t scheduler, fiber;
static char stack[1 << 16];
static unsigned sum;

KEEP void work(void) { sum = mix(sum); }
KEEP void resume(void) { CHECK(swapcontext(&scheduler, &fiber) == 0); }

KEEP void step(void) {
  CHECK(swapcontext(&fiber, &scheduler) == 0);
  work();
  barrier();
}

KEEP void fiber_body(void) {
  for (int i = 0; i < 10; i++) step();
  barrier();
}

KEEP void* thread_body(void* unused) {
  resume();
  return unused;
}

int main(void) {
  CHECK(getcontext(&fiber) == 0);
  fiber.uc_stack = (stack_t){.ss_sp = stack, .ss_size = sizeof stack};
  fiber.uc_link = &scheduler;
  makecontext(&fiber, fiber_body, 0);
  for (int i = 0; i <= 10; i++) {
    pthread_t thread;
    CHECK(pthread_create(&thread, NULL, thread_body, NULL) == 0);
    CHECK(pthread_join(thread, NULL) == 0);
  }
  printf("%u\n", sum);
}
