// Checks a call into libc through a pointer that a traced library takes, and the program does not.
// builds: gcc-O2 gcc-O2-nopie clang-O2
// library: libpeer.so
// calls: library in_library 3
// calls: library getpagesize 3
// edge: in_library getpagesize 3
#include "case.h"

#include <unistd.h>

unsigned in_library(void);

#ifdef LIBRARY

static int (*volatile ask)(void) = getpagesize;

unsigned in_library(void) { return mix(ask()); }

#else

int main(void) {
  for (int i = 0; i < 3; i++) printf("%u\n", in_library());
}

#endif
