// Checks landing marks and signed return addresses, where the CPU enforces both: it shows that first.
// builds: gcc-O2-bti
// arch: arm64
// edge: through marked 10
// edge: through marked_and_signed 10
// edge: through signed_only 10
// edge: through returns_signed 10
// edge: through signed_by_key_b 10
// edge: through loops_signed 10
// calls: user loops_signed 10
// edge: signed_only marked 10
// edge: returns_signed fail_if_odd 10
// edge: signed_by_key_b fail_if_odd 10
#include "arm64.h"

#include <sys/auxv.h>
#include <sys/wait.h>

using Function = unsigned(unsigned);
extern "C" {
Function marked, marked_and_signed, signed_only, returns_signed, signed_by_key_b, loops_signed;
Function unmarked, forges;

KEEP unsigned fail_if_odd(unsigned x) {
  if (x % 2) throw x;
  return mix(x);
}

KEEP unsigned through(Function* function, unsigned x) { return mix(function(x)); }
}

#define AROUND_CALL OPEN_FRAME "bl fail_if_odd" CLOSE_FRAME

ASM_FUNCTION(marked, 4, BTI_C "ret");
ASM_FUNCTION(marked_and_signed, 4, BTI_C PACIASP AROUND_CALL AUTIASP "ret");
ASM_FUNCTION(signed_only, 4, PACIASP "adr x16, marked\n" AUTIASP "br x16");
ASM_FUNCTION(returns_signed, 4, PACIASP AROUND_CALL ".inst 0xd65f0bff");  // retaa
ASM_FUNCTION(signed_by_key_b, 4,
             ".cfi_b_key_frame; hint 27; .cfi_negate_ra_state\n" AROUND_CALL "hint 31; ret");
ASM_FUNCTION(loops_signed, 4, PACIASP "1: subs w0, w0, #1; b.gt 1b\n" AUTIASP "ret");

ASM_FUNCTION(unmarked, 4, "add w0, w0, #1; ret");
// Authenticates under another stack pointer than it signed under.
ASM_FUNCTION(forges, 4, PACIASP "sub sp, sp, w0, uxtw #4\n" AUTIASP "add sp, sp, w0, uxtw #4; ret");

static bool dies(Function* function, unsigned x) {
  const pid_t child = fork();
  if (child == 0) function(x), _exit(0);
  int status = 0;
  CHECK(waitpid(child, &status, 0) == child);
  return WIFSIGNALED(status);
}

int main() {
  NEED((getauxval(AT_HWCAP) & HWCAP_PACA) && (getauxval(AT_HWCAP2) & HWCAP2_BTI), "BTI and PAC");
  CHECK(dies(unmarked, 0) && !dies(forges, 0));
  CHECK(dies(forges, 1) || dies(forges, 2) || dies(forges, 3));  // A signature has only 7 bits.
  Function* const functions[] = {marked,         marked_and_signed, signed_only,
                                 returns_signed, signed_by_key_b,   loops_signed};
  for (Function* function : functions) {
    for (unsigned i = 0; i < 10; i++) {
      try {
        printf("%u\n", through(function, i));
      } catch (unsigned thrown) {
        printf("threw %u\n", thrown);
      }
    }
  }
}
