// Checks functions that pop their arguments: recursive, large, tail-calling and left by exceptions.
// builds: gcc-O0 gcc-O2 clang-O2
// arch: i386
// calls: library div 10
// edge: main descend 10
// edge: descend descend 40
// edge: descend after 25
// edge: main forward 10
// edge: forward take 10
// edge: main div 10
// edge: main after 10
#include "case.h"

#define POPS __attribute__((stdcall))

struct Large {
  unsigned words[1000];
};

KEEP unsigned after(unsigned x) { return mix(x); }

KEEP POPS unsigned descend(unsigned depth, unsigned x) {
  if (depth == 0 && x % 2) throw x;
  return mix(after(depth == 0 ? x : descend(depth - 1, x)));
}

KEEP POPS unsigned take(Large large) { return mix(large.words[999]); }
KEEP POPS unsigned forward(Large large) { return take(large); }

int main() {
  static Large large;
  for (unsigned i = 0; i < 10; i++) {
    try {
      large.words[999] += descend(4, i);
    } catch (unsigned thrown) {
      printf("threw %u\n", thrown);
    }
    div_t (*volatile unknown)(int, int) = nullptr;
    printf("%u %d\n", after(forward(large)), div(i + (unknown != nullptr), 3).rem);
  }
}
