// Checks tail calls through a table of pointers, as an interpreter makes them.
// builds: gcc-O2 gcc-Os clang-O2 gcc-O2-cet
// also: musl-O2
// edge: main dispatch 30
// edge: dispatch twice 10
// edge: dispatch thrice 10
// edge: dispatch forward 10
// edge: forward last 10
#include "case.h"

typedef unsigned (*Operation)(unsigned);

KEEP unsigned twice(unsigned x) { return mix(2 * x); }
KEEP unsigned thrice(unsigned x) { return mix(3 * x); }
KEEP unsigned last(unsigned x) { return mix(5 * x); }

static volatile Operation next = last;

KEEP unsigned forward(unsigned x) { return next(x); }

static volatile Operation table[] = {twice, thrice, forward};

KEEP unsigned dispatch(unsigned x) { return table[x % 3](x); }

int main(void) {
  for (int i = 0; i < 30; i++) printf("%u\n", dispatch(i));
}
