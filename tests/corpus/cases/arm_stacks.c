// Checks fibers that a few instructions switch, and calls on a small stack that is not aligned.
// builds: gcc-O2
// arch: arm
// edge: main round_robin 50
// edge: first first_leaf 50
// edge: second second_leaf 50
// under: first user second_leaf 0
// edge: main call_on_stack 4000
// edge: outer inner 4000
#include "arm.h"

#include <sys/mman.h>

void switch_stacks(void** from, void* to);
void trampoline(void);
unsigned call_on_stack(unsigned x, char* top);

ARM(switch_stacks, "push {r4-r11, ip, lr}; str sp, [r0]; mov sp, r1; pop {r4-r11, ip, pc}");
ARM(trampoline, ".cantunwind; blx r4; udf #0");

THUMB(inner, "adds r0, #100; nop; nop; bx lr");
ARM(outer, SAVE "blx inner; add r0, #1" RETURN);
ARM(call_on_stack, SAVE "mov r4, sp; mov sp, r1; bl outer; mov sp, r4" RETURN);

#include "fibers.h"

enum { SAVED = 10 };

int main(void) {
  _Alignas(8) void* stacks[2][WORDS];
  for (int i = 0; i < 2; i++) {
    void** saved = &stacks[i][WORDS - SAVED];
    saved[0] = i == 0 ? first : second;
    saved[SAVED - 1] = trampoline;
    fibers[i] = saved;
  }
  for (int i = 0; i < 50; i++) round_robin();

  char* guard = mmap(NULL, 8192, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  CHECK(guard != MAP_FAILED && mprotect(guard, 4096, PROT_NONE) == 0);
  for (int i = 0; i < 4000; i++) sum = call_on_stack(sum, guard + 4096 + 512 + i % 4 * 4);
  printf("%u\n", sum);
}
