// Checks short, packed functions, loops and jumps into the first bytes, and conditional tail calls.
// builds: gcc-O2 gcc-O2-nopie
// arch: arm
// edge: main two_bytes 10
// edge: main only_jumps 10
// edge: main four_bytes 10
// edge: main before_pool 10
// edge: main loop_to_entry 10
// edge: main loop_to_second 10
// edge: main arm_loop 10
// edge: main from_one 10
// edge: main from_zero 10
// edge: main from_afar 10
// edge: main tail_if 10
// edge: main thumb_tail_if 10
// edge: main falls_through 10
// edge: main fallen_into 10
// edge: main push_and_jump 10
// calls: user two_bytes 10
// calls: user loop_to_entry 10
// calls: user arm_loop 10
// calls: user from_zero 10
// edge: only_jumps long_enough 10
// edge: tail_if arm_leaf 3
// edge: thumb_tail_if thumb_leaf 3
// edge: falls_through fallen_into 10
#include "arm.h"

Function two_bytes, only_jumps, four_bytes, before_pool, loop_to_entry, loop_to_second, arm_loop,
    from_one, from_zero, from_afar, tail_if, thumb_tail_if, falls_through, fallen_into,
    push_and_jump;

THUMB(two_bytes, "bx lr");
NEXT_THUMB(only_jumps, "b.n .Llong_enough");
NEXT_THUMB(four_bytes, "adds r0, #4; bx lr");
NEXT_THUMB(long_enough, ".Llong_enough: .rept 24; adds r0, #1; .endr; bx lr");
ODD_THUMB(before_pool, "b.n 2f; 1: .word 31337; 2: adds r0, #1; bx lr");

THUMB(loop_to_entry, "1: subs r0, #1; bpl 1b; bx lr");
THUMB(loop_to_second, "movs r1, #0; 1: adds r1, #3; subs r0, #1; bpl 1b; movs r0, r1; bx lr");
ARM(arm_loop, "1: subs r0, #1; bpl 1b; bx lr");

THUMB(from_one, "movs r1, #1; b .Ladd");
THUMB(from_zero, "movs r1, #0; .Ladd: adds r0, r1; adds r0, #200; bx lr");
THUMB(from_afar, "movs r1, #2; .rept 200; movs r1, r1; .endr; b .Ladd");

ARM(arm_leaf, ".Larm_leaf: add r0, #50; bx lr");
ARM(tail_if, "cmp r0, #3; blo .Larm_leaf; bx lr");
THUMB(thumb_leaf, ".Lthumb_leaf: adds r0, #50; nop; nop; bx lr");
THUMB(thumb_tail_if, "cmp r0, #3; blo .Lthumb_leaf; bx lr");

// As libgcc's subtraction runs into its addition.
THUMB(falls_through, "negs r0, r0");
NEXT_THUMB(fallen_into, "adds r0, #1; adds r0, #2; adds r0, #3; bx lr");

ARM(pop_and_return, "pop {r0, pc}");
ARM(push_and_jump, "add r0, #9; push {r0, lr}; mov lr, #0; b pop_and_return");

int main(void) {
  CALL_ALL(two_bytes, only_jumps, four_bytes, before_pool, loop_to_entry, loop_to_second, arm_loop,
           from_one, from_zero, from_afar, tail_if, thumb_tail_if, falls_through, fallen_into,
           push_and_jump);
}
