// Checks code that reads lr, libgcc's helpers, the calls of ARMv4, and the kernel's user helpers.
// builds: gcc-O2 gcc-O2-static
// arch: arm
// edge: main inline_data 10
// edge: main own_return 10
// edge: main saved_return 10
// edge: main by_helper 10
// edge: main old_call 10
// edge: main thread_pointer 10
// edge: main divides 10
// edge: main exclusive 10
// edge: inline_data skip_word 10
// edge: old_call old_callee 10
// edge: by_helper __gnu_thumb1_case_uqi 10
#include "arm.h"

Function inline_data, own_return, saved_return, by_helper, old_call, thread_pointer, divides,
    exclusive;

ARM(skip_word, "ldr r1, [lr], #4; add r0, r1; bx lr");
ARM(inline_data, SAVE "bl skip_word; .word 5000" RETURN);
THUMB(distance, "mov r1, lr; subs r0, r1, r0; bx lr");
ARM(own_return, SAVE "mov r0, pc; blx distance" RETURN);
ARM(saved_distance, SAVE "ldr r1, [sp, #4]; sub r0, r1, r0" RETURN);
ARM(saved_return, SAVE "mov r0, pc; bl saved_distance" RETURN);

// The helper of Thumb-1's switch finds its table at its return address.
THUMB(by_helper, SAVE
      "bl __gnu_thumb1_case_uqi\n"
      "1: .irp n, 2, 3, 4, 2, 3, 4, 4, 3, 2, 2; .byte (\\n\\()f - 1b) / 2; .endr\n"
      "2: adds r0, #20; 3: adds r0, #30; 4:" RETURN);

ARM(old_callee, "add r0, #3; mov pc, lr");
ARM(old_call, SAVE "adr r1, old_callee; mov lr, pc; mov pc, r1" RETURN);

// __kuser_get_tls, which a kernel for ARMv7 need not have.
#if __ARM_ARCH < 6
ARM(thread_pointer,
    SAVE "mvn r0, #0xf000; mov lr, pc; sub pc, r0, #31; cmp r0, #0; movne r0, #1" RETURN);
#else
ARM(thread_pointer, "mrc p15, 0, r0, c13, c0, 3; cmp r0, #0; movne r0, #1; bx lr");
#endif

KEEP unsigned divides(unsigned x) {
  volatile unsigned long long wide = 1000000007ull * (x + 3);
  volatile double real = x + 0.5;
  return wide / (x + 7) + wide % 1000 + (int)mix(x) / (int)(x + 2) + (real * 3 - 1 / real < 9.0);
}

// Its retry must pass the probe by, whose own exclusive access would make it fail for ever.
#if __ARM_ARCH >= 7
THUMB(add_to, "1: ldrex r2, [r0]; add r2, r1; strex r3, r2, [r0]; cmp r3, #0; bne 1b; bx lr");

// No probe may come between these two.
THUMB(reserve, "ldrex r0, [r0]; bx lr");
THUMB(try_to_store, "mov r2, r0; strex r0, r1, [r2]; bx lr");
unsigned reserve(unsigned*), try_to_store(unsigned*, unsigned);
#else
ARM(add_to, "ldr r2, [r0]; add r2, r1; swp r3, r2, [r0]; bx lr");
#endif
void add_to(unsigned*, unsigned);

KEEP unsigned exclusive(unsigned x) {
  static unsigned total;
  add_to(&total, x);
#if __ARM_ARCH >= 7
  int tries = 0;
  while (try_to_store(&total, reserve(&total) + 1) != 0) CHECK(++tries < 1000);
#endif
  return total;
}

int main(void) {
  CALL_ALL(inline_data, own_return, saved_return, by_helper, old_call, thread_pointer, divides,
           exclusive);
}
