// Two versions of one program: -DNEW changes some functions, and leaves the others as they are.
// They spin on the clock, so that their times do not depend on the machine's speed.
#include "program.h"

#include <time.h>

#ifdef NEW
#define CHOOSE(before, after) (after)
#else
#define CHOOSE(before, after) (before)
#endif

static volatile long sink;

static inline __attribute__((always_inline)) void spin(long microseconds) {
  struct timespec start, now;
  clock_gettime(CLOCK_MONOTONIC, &start);
  do {
    clock_gettime(CLOCK_MONOTONIC, &now);
  } while ((now.tv_sec - start.tv_sec) * 1000000000L + now.tv_nsec - start.tv_nsec <
           microseconds * 1000);
}

KEEP void steady(void) { spin(20); }
KEEP void a_third_slower(void) { spin(CHOOSE(30, 39)); }
KEEP void much_slower(void) { spin(CHOOSE(10, 50)); }
KEEP void faster(void) { spin(CHOOSE(20, 5)); }
KEEP void new_tail(int round) { spin(round % 25 == 0 ? CHOOSE(10, 4000) : 10); }
KEEP void more_often(void) { sink++; }
KEEP void only_before(void) { sink += 2; }
KEEP void only_after(void) { sink += getppid(); }

KEEP void middle(void) {
  much_slower();
  steady();
}

KEEP void step(int round) {
  middle();
  a_third_slower();
  faster();
  new_tail(round);
  for (int i = 0; i < CHOOSE(2, 3); i++) more_often();
  CHOOSE(only_before, only_after)();
}

int main(void) {
  for (int round = 0; round < 1000; round++) step(round);
}
