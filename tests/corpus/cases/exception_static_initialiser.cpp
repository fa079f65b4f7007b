// Checks exceptions thrown before main, in a library's initialiser and in the program's.
// builds: gcc-O2 clang-O2-llvm-unwind gcc-O2-static-runtime
// library: libearly.so
// calls: library library_fail 1
// calls: user fail 1
// edge: initialise fail 1
// edge: initialise recover 1
#include "case.h"

extern unsigned library_value;

#ifdef LIBRARY

KEEP unsigned library_fail(unsigned x) {
  if (mix(x) != 0) throw x;
  return x;
}

unsigned library_value = [] {
  try {
    return library_fail(5);
  } catch (unsigned thrown) {
    return thrown + 1;
  }
}();

#else

KEEP unsigned fail(unsigned x) {
  if (mix(x) != 0) throw x;
  return x;
}

KEEP unsigned recover(unsigned x) { return mix(x); }

KEEP unsigned initialise() {
  try {
    return fail(7);
  } catch (unsigned thrown) {
    return mix(recover(thrown));
  }
}

static unsigned value = initialise();

int main() { printf("%u %u\n", value, library_value); }

#endif
