// Checks that an exception passes a call in the first bytes, and finds a landing pad among them.
// builds: gcc-O2 gcc-O2-static gcc-O2-static-runtime
// arch: arm
// edge: direct fail_if_odd 10
// edge: indirect fail_if_odd 10
// edge: through_lr fail_if_odd 10
// edge: guarded fail_if_odd 10
// edge: guarded clean_up 5
// edge: main guarded 10
#include "arm.h"

static unsigned cleaned;

extern "C" {
typedef unsigned Caller(unsigned, Function*);
Caller direct, indirect, through_lr, guarded;

KEEP unsigned fail_if_odd(unsigned x) {
  if (x % 2) throw x;
  return mix(x);
}
KEEP void clean_up() { cleaned++; }
}

THUMB(direct, SAVE "bl fail_if_odd; adds r0, #1" RETURN);
ODD_THUMB(indirect, SAVE "blx r1; adds r0, #1" RETURN);
THUMB(through_lr, SAVE "mov lr, r1; blx lr; adds r0, #1" RETURN);
THUMB(guarded,
      ".Lguarded:" SAVE
      "b 2f\n"
      "1: bl clean_up; bl __cxa_end_cleanup\n"
      "2: bl fail_if_odd\n"
      "3:" RETURN
      ".personality __gxx_personality_v0; .handlerdata\n"
      ".byte 0xff, 0xff, 1, 8\n"  // No base, no types, 8 bytes of LEB128 call sites.
      ".byte 1b - .Lguarded, 2b - 1b, 0, 0\n"
      ".byte 2b - .Lguarded, 3b - 2b, 1b - .Lguarded, 0\n"
      ".text");

int main() {
  Caller* const callers[] = {direct, indirect, through_lr, guarded};
  for (Caller* caller : callers) {
    for (unsigned i = 0; i < 10; i++) {
      try {
        printf("%u\n", caller(i, fail_if_odd));
      } catch (unsigned thrown) {
        printf("threw %u %u\n", thrown, cleaned);
      }
    }
  }
}
