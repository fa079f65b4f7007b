// Checks calls and tail calls that change state, through the linkers' veneers and PLT stubs.
// builds: gcc-O2 gcc-O2-nopie gcc-O2-gold
// arch: arm
// edge: main arm_to_thumb 10
// edge: main arm_jumps_to_thumb 10
// edge: main thumb_to_arm 10
// edge: main arm_import 10
// edge: main arm_jumps_to_import 10
// edge: main thumb_import 10
// edge: main thumb_jumps_to_import 10
// edge: arm_to_thumb in_thumb 10
// edge: arm_jumps_to_thumb in_thumb 10
// edge: thumb_to_arm in_arm 10
// calls: library toupper 40
// edge: arm_import toupper 10
// edge: arm_jumps_to_import toupper 10
// edge: thumb_import toupper 10
// under: thumb_jumps_to_import library toupper 10
#include "arm.h"

Function arm_to_thumb, arm_jumps_to_thumb, thumb_to_arm, arm_import, arm_jumps_to_import,
    thumb_import, thumb_jumps_to_import;

THUMB(in_thumb, "adds r0, #1; nop; nop; bx lr");
ARM(in_arm, "add r0, #2; bx lr");

ARM(arm_to_thumb, SAVE "bl in_thumb" RETURN);
ARM(arm_jumps_to_thumb, "b in_thumb");
THUMB(thumb_to_arm, SAVE "bl in_arm" RETURN);
ARM(arm_import, SAVE "bl toupper" RETURN);
ARM(arm_jumps_to_import, "b toupper");
THUMB(thumb_import, SAVE "bl toupper" RETURN);
#if __ARM_ARCH >= 7
THUMB(thumb_jumps_to_import, "b.w toupper");
#else
THUMB(thumb_jumps_to_import, "bx pc; nop; .arm; b toupper");
#endif

int main(void) {
  CALL_ALL(arm_to_thumb, arm_jumps_to_thumb, thumb_to_arm, arm_import, arm_jumps_to_import,
           thumb_import, thumb_jumps_to_import);
}
