// Checks cleanups and rethrows with the unwinder linked into the program, and with LLVM's.
// builds: gcc-O2-static-runtime clang-O2-llvm-unwind
// also: gcc-O2-static
// calls: user release 200
// edge: attempt relay 10
// edge: relay descend 10
// edge: descend descend 190
// edge: attempt recover 10
#include "case.h"

static unsigned released;

KEEP void release(unsigned depth) { released += mix(depth); }
KEEP unsigned recover(unsigned x) { return mix(x); }

KEEP unsigned descend(unsigned depth) {
  struct Guard {
    unsigned depth;
    ~Guard() { release(depth); }
  } guard{depth};
  if (depth == 1) throw mix(depth);
  return mix(descend(depth - 1));
}

KEEP unsigned relay() {
  try {
    return descend(20);
  } catch (...) {
    throw;
  }
}

KEEP unsigned attempt() {
  try {
    return relay();
  } catch (unsigned thrown) {
    return mix(recover(thrown));
  }
}

int main() {
  for (int i = 0; i < 10; i++) printf("%u\n", attempt());
  printf("%u\n", released);
}
