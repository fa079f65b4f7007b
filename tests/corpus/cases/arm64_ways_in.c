// Checks the ways into a function's first instructions that are no calls: loops near and far, a
// jump table, and jumps from other functions. Data that looks like such a jump must stay as it is.
// builds: gcc-O2 gcc-O2-nopie
// arch: arm64
// calls: user near_loop 10
// calls: user far_loop 10
// calls: user test_loop 10
// calls: user plain_loop 10
// calls: user by_table 10
// calls: user add_to_zero 10
// calls: user holds_data 10
// edge: main add_to_one 10
// edge: main leaves_frame 10
// calls: user __fix_veneer 0
// calls: user uses_veneer 10
#include "arm64.h"

long near_loop(long, long), far_loop(long, long), test_loop(long, long), plain_loop(long, long);
long by_table(long, long), add_to_zero(long, long), add_to_one(long, long), holds_data(void);
long leaves_frame(long), uses_veneer(long);
extern const int data_inside;

ASM_FUNCTION(near_loop, 4, "1: add x0, x0, #3; subs x1, x1, #1; b.gt 1b; ret");
ASM_FUNCTION(far_loop, 4, "1: add x0, x0, #3; sub x1, x1, #1" FAR "cbnz x1, 1b; ret");
ASM_FUNCTION(test_loop, 4, "1: add x0, x0, #3; sub x1, x1, #1" FAR "tbz x1, #63, 1b; ret");
ASM_FUNCTION(plain_loop, 4, "1: cbz x1, 2f; add x0, x0, #3; sub x1, x1, #1" FAR "b 1b; 2: ret");

// The first case is in the middle of a loop that moves.
ASM_FUNCTION(by_table, 4,
             "1: add x0, x0, #1\n"
             "2: tbnz x0, #0, 1b\n"
             "   subs x1, x1, #1; b.lt 4f\n"
             "   add x0, x0, #5; and x2, x1, #1\n"
             "   adrp x3, 5f; add x3, x3, :lo12:5f; ldrb w2, [x3, w2, uxtw]\n"
             "   adr x3, 3f; add x2, x3, w2, sxtb #2; br x2\n"
             "3: add x0, x0, #1000; b 2b\n"
             "4: ret\n"
             ".pushsection .rodata; 5: .byte (2b - 3b) / 4, 0; .popsection");

ASM_FUNCTION(add_to_one, 4, "mov x0, #1; b .Ladd");
ASM_FUNCTION(add_to_zero, 4, "mov x0, #0; .Ladd: add x0, x0, x1; ret");

ASM_FUNCTION(holds_data, 4,
             "mov x0, #1; b 1f; .globl data_inside; data_inside: .long 0x17fffffe; 1: ret");

ASM_FUNCTION(leaves_frame, 4, OPEN_FRAME "add x0, x0, #1; b closes_frame");
ASM_FUNCTION(closes_frame, 4, "ldp x29, x30, [sp], #32; ret");

// A linker moves an instruction out like this, wherever in a function it is.
ASM_FUNCTION(uses_veneer, 4,
             OPEN_FRAME "adr x30, near_loop; b __fix_veneer; .Lback:" CLOSE_FRAME "ret");
ASM_FUNCTION(__fix_veneer, 4, "sub x0, x30, x0; b .Lback");

int main(void) {
  for (long i = 1; i <= 10; i++) {
    printf("%ld %ld %ld %ld %ld\n", near_loop(0, i), far_loop(0, i), test_loop(0, i),
           plain_loop(0, i), by_table(0, i));
    printf("%ld %ld %ld %x %ld %ld\n", add_to_zero(0, i), add_to_one(0, i), holds_data(),
           data_inside, leaves_frame(i), uses_veneer((long)near_loop));
  }
}
