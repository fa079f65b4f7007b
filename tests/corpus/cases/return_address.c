// Checks that a function which reads its return address gets the real one, after a tail call too.
// builds: gcc-O0 gcc-O2 clang-O2 gcc-O2-cet
// also: musl-O2
// calls: user who_called 20
// calls: user who_called_late 10
// edge: ask relay 10
// edge: relay who_called 10
// edge: main ask 10
#include "case.h"

KEEP unsigned work(unsigned x) { return mix(x); }

KEEP char* who_called(void) {
  barrier();
  return __builtin_return_address(0);
}

KEEP char* who_called_late(unsigned x) {
  volatile unsigned frame[40];
  for (int i = 0; i < 40; i++) frame[i] = work(x + i);
  return frame[x] ? __builtin_return_address(0) : NULL;
}

KEEP char* relay(void) {
  barrier();
  return who_called();
}

KEEP void ask(unsigned x) {
  char* base = (char*)ask;
  printf("%td %td %td\n", who_called() - base, who_called_late(x) - base, relay() - base);
}

int main(void) {
  for (int i = 0; i < 10; i++) ask(i);
}
