// Checks exceptions, longjmp and signals in functions that --timing has long stopped timing.
// builds: gcc-O2 clang-O2
// edge: main step 100000
// edge: step may_throw 100000
// edge: step may_jump 99900
// edge: step may_signal 99800
// edge: step leaf 99800
// edge: may_throw leaf 100000
// edge: may_jump leaf 99900
// edge: main after 200
// under: may_signal user on_signal 100
// edge: on_signal leaf 100
#include "case.h"

#include <setjmp.h>
#include <signal.h>

static jmp_buf landing;
static volatile unsigned sum;

KEEP unsigned leaf(unsigned x) { return mix(x); }

KEEP void on_signal(int number) { sum = sum + leaf(number); }

KEEP void may_throw(bool does) {
  sum = leaf(sum);
  if (does) throw 1;
}

KEEP void may_jump(bool does) {
  sum = leaf(sum);
  if (does) longjmp(landing, 1);
}

KEEP void may_signal(bool does) {
  if (does) raise(SIGUSR1);
  barrier();
}

KEEP void step(int turn) {
  const int rare = turn < 50000 ? -1 : turn % 500;
  may_throw(rare == 100);
  may_jump(rare == 200);
  may_signal(rare == 300);
  sum = leaf(sum);
}

KEEP void after() { sum = mix(sum); }

int main() {
  signal(SIGUSR1, on_signal);
  static volatile int turn;
  if (setjmp(landing) != 0) {
    after();
    turn = turn + 1;
  }
  for (; turn < 100000; turn = turn + 1) {
    try {
      step(turn);
    } catch (int) {
      after();
    }
  }
  printf("%u\n", sum);
}
