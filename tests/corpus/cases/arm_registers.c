// Checks what is passed outside the usual arguments, both ways: ip, all other registers, and the flags.
// builds: gcc-O2
// arch: arm
// edge: main pass_hidden 10
// edge: main pass_to_thumb 10
// edge: main read_flags 10
// edge: main keep_all 10
// edge: pass_hidden take_hidden 10
// edge: pass_to_thumb thumb_take 10
// edge: read_flags compare 10
// edge: keep_all touch_nothing 10
#include "arm.h"

Function pass_hidden, pass_to_thumb, read_flags, keep_all;

// On armel the linker would put a veneer in a `blx` by name, and that overwrites ip.
#define CALL_THUMB(label) "adr lr, " #label "; orr lr, #1; blx lr\n"

ARM(take_hidden, "adc r0, ip; add ip, #1; bx lr");
ARM(pass_hidden, SAVE "mov ip, r0, lsl #8; lsrs r1, r0, #1; bl take_hidden; add r0, ip" RETURN);
THUMB(thumb_take, ".Ltake: adcs r0, r1; add r0, ip; bx lr");
ARM(pass_to_thumb,
    SAVE "mov ip, r0, lsl #8; lsrs r1, r0, #1\n" CALL_THUMB(.Ltake) "add r0, ip" RETURN);

// Returns its result in the flags, as __aeabi_cdcmple does.
THUMB(compare, "lsls r0, #28; cmp r0, r1; bx lr");
ARM(read_flags, SAVE "mov r1, #0x50000000; blx compare; mrs r0, cpsr; lsr r0, #28" RETURN);

THUMB(touch_nothing, ".Lnothing: nop; nop; nop; bx lr");
ARM(keep_all,
    "push {r4-r11, ip, lr}\n"
    ".irp n, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12; add r\\n, r0, #\\n; .endr\n"
    CALL_THUMB(.Lnothing)
    ".irp n, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12; eor r0, r\\n, r0, ror #29; .endr\n"
    "pop {r4-r11, ip, pc}");

int main(void) { CALL_ALL(pass_hidden, pass_to_thumb, read_flags, keep_all); }
