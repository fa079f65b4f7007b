// Hot and tiny functions that now and then do something more. No ring holds the calls of the first
// half of the steps, so the recorder has judged them all before any of that happens.
//   sampled             the steps
//   sampled phases      a function that is tiny at first, and then slow
//   sampled crowded     shares one CPU with a thread that never rests
#include "program.h"

#include <pthread.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/syscall.h>

enum { STEPS = 200, ROUNDS = 1000, PAGE = 65536, LATE = STEPS / 2 };

#ifndef LONG
#define LONG 50000000
#endif

static volatile long sink;
static volatile int is_over;

#define SPIN(turns) \
  for (long turn = 0; turn < (turns); turn++) sink = turn

KEEP void leaf(void) { sink = 0; }

KEEP void touch(char* byte) { *byte = 1; }

// The same frames, so neither the address nor the stack pointer of a fault tells them apart.
KEEP void old_path(char* byte) { touch(byte); }
KEEP void new_path(char* byte) { touch(byte); }

KEEP void may_ask(int does) {
  if (does) syscall(SYS_getppid);
}

KEEP void may_linger(int does) { SPIN(does ? LONG : 0); }

KEEP void usual(void) { sink = 1; }
KEEP void rare(void) { SPIN(LONG); }

// It jumps, so its exit is that of the function that it jumps to.
__attribute__((noipa)) void dispatch(void (*handler)(void)) { handler(); }

KEEP void step(int number, char* pages) {
  for (int round = 0; round < ROUNDS; round++) {
    const int is_odd = number >= LATE && round == number * 37 % ROUNDS;
    old_path(pages);
    new_path(is_odd ? pages + (size_t)number * PAGE : pages);
    may_ask(is_odd);
    may_linger(is_odd && number == LATE + 10);
    dispatch(is_odd && number == LATE + 20 ? rare : usual);
    leaf();
  }
}

KEEP void labour(void) { SPIN(200000); }

KEEP void* never_rest(void* unused) {
  while (!is_over) continue;
  return unused;
}

KEEP void share_cpu(void) {
  cpu_set_t one;
  CPU_ZERO(&one);
  CPU_SET(sched_getcpu(), &one);
  pthread_t other;
  CHECK(sched_setaffinity(0, sizeof one, &one) == 0);
  CHECK(pthread_create(&other, NULL, never_rest, NULL) == 0);
  for (int round = 0; round < 3000; round++) {
    for (int call = 0; call < 10; call++) leaf();
    labour();
  }
  is_over = 1;
  pthread_join(other, NULL);
}

KEEP void work(long turns) { SPIN(turns); }

KEEP void go_through_phases(void) {
  for (int call = 0; call < 400000; call++) work(0);
  for (int call = 0; call < 3000; call++) work(200000);
}

int main(int argc, char** argv) {
  if (argc > 1) return (argv[1][0] == 'c' ? share_cpu : go_through_phases)(), 0;
  char* pages =
      mmap(NULL, (size_t)STEPS * PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  CHECK(pages != MAP_FAILED);
  madvise(pages, (size_t)STEPS * PAGE, MADV_NOHUGEPAGE);
  *pages = 1;
  for (int number = 0; number < STEPS; number++) step(number, pages);
  return 0;
}
