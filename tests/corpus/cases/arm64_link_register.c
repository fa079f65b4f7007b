// Checks functions that do more with x30 than return to it.
// builds: gcc-O2
// arch: arm64
// calls: user reads_literal 10
// calls: user reloads_it 10
// calls: user reloads_by_frame 10
// calls: user keeps_it_aside 10
// edge: uses_as_scratch inner 10
// edge: returns_by_other inner 10
#include "arm64.h"

long has_literal(void), reloads_it(void), reloads_by_frame(void), keeps_it_aside(long);
long uses_as_scratch(long), returns_by_other(long);

ASM_FUNCTION(inner, 4, "add x0, x0, #1; ret");
ASM_FUNCTION(reads_literal, 4, "ldr w0, [x30], #4; ret");
ASM_FUNCTION(has_literal, 4, OPEN_FRAME "bl reads_literal; .long 1234" CLOSE_FRAME "ret");
ASM_FUNCTION(reloads_it, 4, OPEN_FRAME "bl inner; ldr x0, [sp, #8]" CLOSE_FRAME "ret");
ASM_FUNCTION(reloads_by_frame, 4,
             OPEN_FRAME "bl inner; ldr x30, [x29, #8]; mov x0, x30" CLOSE_FRAME "ret");
ASM_FUNCTION(keeps_it_aside, 4, "mov x15, x30; .cfi_register x30, x15; bl inner; ret x15");
ASM_FUNCTION(uses_as_scratch, 4,
             OPEN_FRAME "mov x30, #5; add x0, x0, x30; bl inner" CLOSE_FRAME "ret");
ASM_FUNCTION(returns_by_other, 4, OPEN_FRAME "bl inner; ldp x29, x1, [sp], #32; ret x1");

int main(void) {
  for (long i = 0; i < 10; i++) {
    printf("%ld %ld %ld %ld %ld %ld\n", has_literal(), reloads_it() - (long)main,
           reloads_by_frame() - (long)main, keeps_it_aside(i), uses_as_scratch(i),
           returns_by_other(i));
  }
}
