// Checks handlers that interrupt at any instruction and never return to it.
// builds: gcc-O2 clang-O2
// also: musl-O2
// calls: user on_alarm 500
// edge: on_alarm tick 500
// edge: main round_trip 500
// edge: round_trip landed 500
// edge: main after 10000
#include "case.h"

#include <setjmp.h>
#include <signal.h>
#include <sys/time.h>

static sigjmp_buf target;
static volatile unsigned ticks;

KEEP void tick(void) { ticks++; }
KEEP unsigned leaf(unsigned x) { return mix(x); }
KEEP unsigned step(unsigned x) { return mix(leaf(x)); }
KEEP unsigned landed(unsigned x) { return mix(x); }
KEEP unsigned after(unsigned x) { return mix(x); }

KEEP void on_alarm(int number) {
  tick();
  siglongjmp(target, number);
}

KEEP unsigned round_trip(void) {
  if (sigsetjmp(target, 1) != 0) return mix(landed(ticks));
  struct itimerval once = {.it_value = {.tv_usec = 30 + ticks % 20}};
  CHECK(setitimer(ITIMER_REAL, &once, NULL) == 0);
  for (;;) step(0);
}

int main(void) {
  signal(SIGALRM, on_alarm);
  unsigned sum = 0;
  for (int i = 0; i < 500; i++) sum += round_trip();
  for (int i = 0; i < 10000; i++) sum = after(sum);
  printf("%u\n", sum);
}
