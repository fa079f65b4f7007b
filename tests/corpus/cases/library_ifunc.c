// Checks functions that a resolver picks at load time, in the program and in libc.
// builds: gcc-O2 gcc-O2-nopie gcc-O2-noplt-now clang-O2
// flags: -fno-builtin
// calls: user resolve 1
// calls: user chosen 10
// calls: user passed_over 0
// calls: library strlen 10
// under: use user chosen 10
// edge: use strlen 10
#include "case.h"

#include <string.h>

typedef unsigned Function(unsigned);

KEEP unsigned chosen(unsigned x) { return mix(x); }
KEEP unsigned passed_over(unsigned x) { return mix(x + 1); }

KEEP Function* resolve(void) {
  volatile int choice = 1;
  return choice ? chosen : passed_over;
}

Function dispatched __attribute__((ifunc("resolve")));

// On i386, the linker refuses the way in which clang calls an ifunc by name.
#if defined(__i386__) && defined(__clang__)
static Function* volatile pointer = dispatched;
#define dispatched pointer
#endif

KEEP unsigned use(const char* text) { return mix(dispatched(strlen(text))); }

int main(void) {
  for (int i = 0; i < 10; i++) printf("%u\n", use(&"0123456789"[i]));
}
