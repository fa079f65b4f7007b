// Checks each way in which the first instructions of ARM and Thumb-1 code can depend on pc.
// builds: gcc-O2 gcc-O2-nopie
// arch: arm
// edge: main load_word 10
// edge: main load_byte 10
// edge: main load_pair 10
// edge: main address 10
// edge: main add_pc 10
// edge: main subtract_pc 10
// edge: main branch_table 10
// edge: main word_table 10
// edge: main to_literal 10
// edge: main push_pc 10
// edge: main thumb_load 10
// edge: main thumb_address 10
// edge: main thumb_add_pc 10
// edge: main thumb_move_pc 10
// edge: main thumb_jump_by_pc 10
// edge: main to_arm 10
#include "arm.h"

Function push_pc, load_word, load_byte, load_pair, address, add_pc, subtract_pc, branch_table,
    word_table, to_literal, thumb_load, thumb_address, thumb_add_pc, thumb_move_pc,
    thumb_jump_by_pc, to_arm;

ARM(push_pc, "push {r1, pc}; pop {r1, r2}; adr r1, push_pc; sub r0, r2, r1; bx lr");
ARM(load_word, "ldr r1, 1f; add r0, r1; bx lr; 1: .word 0x12345678");
ARM(load_byte, "ldrsb r1, 1f; add r0, r1; bx lr; 1: .word 0xf3");
ARM(load_pair, "ldrd r2, r3, 1f; add r0, r2; eor r0, r3; bx lr; .balign 8; 1: .word 1000, 77");
ARM(address, "adr r1, 1f; ldr r1, [r1]; add r0, r1; bx lr; 1: .word 4242");
ARM(add_pc, "add r0, pc, r0; adr r1, add_pc; sub r0, r1; bx lr");
ARM(subtract_pc, "subs r0, pc, r0; adr r1, subtract_pc; subne r0, r1; bx lr");
ARM(branch_table,
    "add pc, pc, r0, lsl #3; nop\n"
    ".irp n, 3, 1, 4, 1, 5, 9, 2, 6, 5, 3; mov r0, #\\n; bx lr; .endr");
ARM(word_table,
    "ldr r0, [pc, r0, lsl #2]; bx lr\n"
    ".word 11, 22, 33, 44, 55, 66, 77, 88, 99, 110");
ARM(to_literal, "ldr ip, 1f; 2: add pc, pc, ip; 1: .word 3f - 2b - 8; nop; 3: add r0, #7; bx lr");

ODD_THUMB(thumb_load, "ldr r1, 1f; adds r0, r1; bx lr; .balign 4; 1: .word 0x12345678");
ODD_THUMB(thumb_address, "adr r1, 1f; ldr r1, [r1]; adds r0, r1; bx lr; .balign 4; 1: .word 4242");
THUMB(thumb_add_pc,
      "ldr r1, 1f; 2: add r1, pc; ldr r1, [r1]; adds r0, r1; bx lr\n"
      ".balign 4; 1: .word 3f - 2b - 4; 3: .word 999");
THUMB(thumb_move_pc, "mov r1, pc; nop; nop; nop; mov r2, pc; subs r2, r1; adds r0, r2; bx lr");
THUMB(thumb_jump_by_pc,
      "lsls r0, #2; add pc, r0; nop\n"
      ".irp n, 3, 1, 4, 1, 5, 9, 2, 6, 5, 3; movs r0, #\\n; bx lr; .endr");
THUMB(to_arm, "bx pc; nop; .arm; add r0, #100; bx lr");

int main(void) {
  CALL_ALL(push_pc, load_word, load_byte, load_pair, address, add_pc, subtract_pc, branch_table,
           word_table, to_literal, thumb_load, thumb_address, thumb_add_pc, thumb_move_pc,
           thumb_jump_by_pc, to_arm);
}
