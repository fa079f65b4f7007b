// Checks Thumb-2: IT blocks, cbz, table branches and wide literal loads in the first 4 bytes.
// builds: gcc-O2
// arch: armhf
// edge: main keeps_flags 10
// edge: main returns_early 10
// edge: main selects_literal 10
// edge: main calls_if 10
// edge: main jumps_if 10
// edge: main if_zero 10
// edge: main if_not_zero 10
// edge: main byte_table 10
// edge: main halfword_table 10
// edge: main loads_back 10
// edge: main loads_double 10
// edge: main adds_pc_if 10
// edge: main loops_wide 10
// edge: calls_if_lower helper 5
// edge: jumps_if helper 4
#include "arm.h"

Function keeps_flags, returns_early, selects_literal, calls_if, jumps_if, if_zero, if_not_zero,
    byte_table, halfword_table, loads_back, loads_double, adds_pc_if, loops_wide;

THUMB(helper, "adds r0, #100; bx lr");

// Inside a block, the narrow additions set no flags.
THUMB(keeps_flags,
      "cmp r0, #5; ittee lo; addlo r0, #1; addlo r0, #2; addhs r0, #3; addhs r0, #4; bx lr");
THUMB(returns_early, "cmp r0, #5; it lo; bxlo lr; lsls r0, #4; bx lr");
ODD_THUMB(selects_literal,
          "cmp r0, #5; ite lo; ldrlo r0, 1f; ldrhs.w r0, 2f; bx lr\n"
          ".balign 4; 1: .word 1111; 2: .word 2222");
THUMB(calls_if_lower, SAVE "it lo; bllo helper" RETURN);
THUMB(calls_if, SAVE "cmp r0, #5; bl calls_if_lower" RETURN);
THUMB(jumps_if, "cmp r0, #4; it lo; blo.w helper; bx lr");
THUMB(if_zero, "cbz r0, 1f; adds r0, #1; bx lr; 1: movs r0, #77; bx lr");
ODD_THUMB(if_not_zero, "movs r1, #9; cbnz r0, 1f; adds r1, #1; 1: adds r0, r1; bx lr");
ODD_THUMB(
    byte_table,
    "tbb [pc, r0]; 1: .irp n, 2, 3, 4, 2, 3, 4, 4, 3, 2, 2; .byte (\\n\\()f - 1b) / 2; .endr\n"
    "2: adds r0, #20; 3: adds r0, #30; 4: bx lr");
THUMB(halfword_table,
      "nop; tbh [pc, r0, lsl #1]\n"
      "1: .irp n, 2, 3, 4, 2, 3, 4, 4, 3, 2, 2; .short (\\n\\()f - 1b) / 2; .endr\n"
      "2: adds r0, #20; 3: adds r0, #30; 4: bx lr");
__asm__(".pushsection .text; .balign 4; .Lbefore: .word 0x8765; .fill 300, 1, 0; .popsection");
ODD_THUMB(loads_back, "ldrsh r1, .Lbefore; adds r0, r1; bx lr");
ODD_THUMB(loads_double,
          "vldr d0, 1f; vmov r1, r2, d0; adds r0, r1; adds r0, r2; bx lr\n"
          ".balign 8; 1: .word 300, 4000");
THUMB(adds_pc_if,
      "cmp r0, #3; ite eq; 1: addeq r0, pc; movne r0, #0; cbz r0, 2f; adr.w r1, 1b; subs r0, r1; "
      "2: bx lr");
THUMB(loops_wide, "movs r1, #0; 1: adds r1, #3; subs r0, #1; bpl.w 1b; mov r0, r1; bx lr");

int main(void) {
  CALL_ALL(keeps_flags, returns_early, selects_literal, calls_if, jumps_if, if_zero, if_not_zero,
           byte_table, halfword_table, loads_back, loads_double, adds_pc_if, loops_wide);
}
