// Checks system calls that leave a probe no neighbour: first or last in a function, back to back,
// and with branches to the instruction and past it.
// builds: gcc-O2
// arch: arm64
// under: starts_with_it syscall getppid 10
// under: back_to_back syscall getppid 20
// under: branched_to syscall getppid 5
// under: branched_to syscall getpgid 5
// under: branched_past syscall getppid 5
// under: repeats syscall getppid 30
// under: ends_with_it syscall exit_group 1
#include "arm64.h"

long sets_number(void), back_to_back(void), branched_to(long), branched_past(long), repeats(void);
void ends_with_it(int);

#define GETPPID "mov x8, #173\n"

ASM_FUNCTION(sets_number, 4, GETPPID "b starts_with_it");
ASM_FUNCTION(starts_with_it, 4, "svc #0; ret");
ASM_FUNCTION(back_to_back, 4, GETPPID "svc #0; svc #0; ret");
ASM_FUNCTION(branched_to, 4, GETPPID "cbnz x0, 1f" FAR "mov x8, #155; 1: svc #0; ret");
ASM_FUNCTION(branched_past, 4, "cbnz x0, 1f" FAR GETPPID "svc #0; 1: ret");
ASM_FUNCTION(repeats, 4, "mov x1, #3\n" GETPPID "1: svc #0; subs x1, x1, #1; b.ne 1b; ret");
ASM_FUNCTION(ends_with_it, 4, "mov x8, #94; svc #0");

int main(void) {
  for (long i = 0; i < 10; i++) {
    CHECK(sets_number() == back_to_back() && repeats() > 0);
    CHECK(branched_to(i % 2) >= 0 && branched_past(i % 2) > 0);
  }
  ends_with_it(0);
}
