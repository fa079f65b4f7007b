// usage: erratic CALLS
// Calls functions in an order that does not compress, and so makes a large trace.
#include "program.h"

#define STEP(name, addend) \
  KEEP unsigned long name(unsigned long x) { return x * 6364136223846793005 + addend; }

STEP(north, 1)
STEP(east, 3)
STEP(south, 5)
STEP(west, 7)

int main(int argc, char** argv) {
  unsigned long (*const steps[])(unsigned long) = {north, east, south, west};
  unsigned long x = argc;
  for (long calls = atol(argv[1]); calls > 0; calls--) x = steps[x >> 62](x);
  printf("%lu\n", x);
}
