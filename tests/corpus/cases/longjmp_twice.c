// Checks several longjmps to one buffer, from different depths.
// builds: gcc-O0 gcc-O2 clang-O2
// also: musl-O2
// edge: retry descend 3
// edge: descend descend 9
// edge: retry landed 3
// edge: main retry 1
// edge: main landed 1
#include "case.h"

#include <setjmp.h>

static jmp_buf target;

KEEP void landed(int round) { printf("%u\n", mix(round)); }

KEEP unsigned descend(unsigned depth) {
  if (depth == 1) longjmp(target, 1);
  return depth == 0 ? 0 : mix(descend(depth - 1));
}

KEEP void retry(void) {
  static volatile int round;
  if (setjmp(target) != 0) landed(round);
  if (++round <= 3) descend(2 * round);
  barrier();
}

int main(void) {
  retry();
  landed(0);
}
