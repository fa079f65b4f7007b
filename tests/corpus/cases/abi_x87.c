// Checks results on the x87 stack, one and two deep, and the rounding mode.
// builds: gcc-O2 clang-O2
// arch: x86_64 i386
// calls: library strtold 100
// edge: main third 100
// edge: main pair 100
#include "case.h"

#include <complex.h>

KEEP long double third(long double x) {
  barrier();
  return x / 3;
}

KEEP long double complex pair(long double x) {
  barrier();
  return __builtin_complex(x / 7, x / 11);
}

int main(void) {
  const unsigned short round_down = 0x77f;
  __asm__ volatile("fldcw %0" : : "m"(round_down));
  for (int i = 0; i < 100; i++) {
    long double complex z = pair(third(strtold("1.1", NULL) + i));
    printf("%La %La\n", creall(z), cimagl(z));
  }
}
