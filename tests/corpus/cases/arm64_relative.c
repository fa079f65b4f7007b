// Checks each instruction that depends on its address, as the first of a function.
// builds: gcc-O2 gcc-O2-nopie gcc-O2-bti
// arch: arm64
// calls: user by_adr 10
// calls: user by_adrp 10
// calls: user word_literal 10
// calls: user signed_literal 10
// calls: user long_literal 10
// calls: user float_literal 10
// calls: user double_literal 10
// calls: user vector_literal 10
// calls: user prefetch_literal 10
// calls: user by_cbz 10
// calls: user by_tbnz 10
// edge: compare by_flags 10
// edge: by_flags odd 3
// edge: by_cbz odd 1
// edge: by_tbnz odd 5
// edge: by_b odd 10
// calls: user only_returns 10
#include "arm64.h"

typedef long Pair __attribute__((vector_size(16)));
const long variable = 77;

long by_adr(void), by_adrp(void), word_literal(void), signed_literal(void), long_literal(void);
long prefetch_literal(void), by_cbz(long), by_tbnz(long), compare(long), by_b(long);
float float_literal(void);
double double_literal(void);
Pair vector_literal(void);
void only_returns(void);

ASM_FUNCTION(by_adr, 4, "adr x0, 1f; ldrb w0, [x0]; ret; .byte 0; 1: .byte 5, 0, 0");
ASM_FUNCTION(by_adrp, 4, "adrp x0, variable; ldr x0, [x0, :lo12:variable]; ret");
ASM_FUNCTION(word_literal, 4, "ldr w0, 1f; ret; 1: .long -7, 1");
ASM_FUNCTION(signed_literal, 4, "ldrsw x0, 1f; ret; 1: .long -7, 1");
ASM_FUNCTION(long_literal, 8, "ldr x0, 1f; ret; nop; 1: .quad 0x123456789abc");
ASM_FUNCTION(float_literal, 4, "ldr s0, 1f; ret; 1: .float 1.5");
ASM_FUNCTION(double_literal, 4, "ldr d0, 1f; ret; 1: .double 2.25");
ASM_FUNCTION(vector_literal, 4, "ldr q0, 1f; ret; 1: .quad 3, 4");
ASM_FUNCTION(prefetch_literal, 4, "prfm pldl1keep, 1f; mov x0, #9; ret; 1: .long 0");

// Side by side, with no padding.
ASM_FUNCTION(odd, 4, "add x0, x0, #100; ret");
ASM_FUNCTION(only_returns, 4, "ret");
ASM_FUNCTION(by_b, 4, "b odd");
ASM_FUNCTION(by_cbz, 4, "cbz x0, odd; ret");
ASM_FUNCTION(by_tbnz, 4, "tbnz x0, #0, odd; ret");
ASM_FUNCTION(by_flags, 4, "b.lt odd; ret");
ASM_FUNCTION(compare, 4, "cmp x0, #3; b by_flags");

int main(void) {
  for (long i = 0; i < 10; i++) {
    const Pair pair = vector_literal();
    printf("%ld %ld %ld %ld %ld %g %g %ld %ld %ld\n", by_adr(), by_adrp(), word_literal(),
           signed_literal(), long_literal(), float_literal(), double_literal(), pair[0], pair[1],
           prefetch_literal());
    printf("%ld %ld %ld %ld\n", by_cbz(i), by_tbnz(i), compare(i), by_b(i));
    only_returns();
  }
}
