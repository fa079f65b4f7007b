// Checks thunks that lie farther from the entrances than a literal load reaches.
// builds: gcc-O2
// arch: arm64
// edge: main first_of_many 10
// edge: main last_of_many 10
#include "arm64.h"

long first_of_many(long), last_of_many(long);

ASM_FUNCTION(first_of_many, 4, "add x0, x0, #1; ret");
__asm__(
    ".macro filler\n"
    "  .type filler\\@, %function; filler\\@: ldr q0, 1f; ret; 1: .fill 16; .size filler\\@, 24\n"
    ".endm\n"
    ".pushsection .text; .rept 20000; filler; .endr; .popsection");
ASM_FUNCTION(last_of_many, 4, "add x0, x0, #2; ret");

int main(void) {
  for (long i = 0; i < 10; i++) printf("%ld %ld\n", first_of_many(i), last_of_many(i));
}
