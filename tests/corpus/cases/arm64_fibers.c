// Checks fibers that a few instructions switch and a trampoline starts, on small stacks side by
// side; and calls with 768 bytes of stack left above a guard page.
// builds: gcc-O2 clang-O2
// arch: arm64
// edge: main round_robin 50
// edge: first first_leaf 50
// edge: second second_leaf 50
// under: first user second_leaf 0
// calls: user switch_stacks 150
// edge: call_on_stack outer 16000
// edge: outer inner 16000
#include "arm64.h"

#include <sys/mman.h>

void switch_stacks(void** from, void* to);
void trampoline(void);
unsigned call_on_stack(unsigned x, char* top);

#define SAVED "19,20,21,22,23,24,25,26,27,28,29,30"
ASM_FUNCTION(switch_stacks, 4,
             "sub sp, sp, #96; .irp n," SAVED
             "; str x\\n, [sp, #8 * (\\n - 19)]; .endr\n"
             "mov x2, sp; str x2, [x0]; mov sp, x1\n"
             ".irp n," SAVED "; ldr x\\n, [sp, #8 * (\\n - 19)]; .endr; add sp, sp, #96; ret");
ASM_FUNCTION(trampoline, 4, ".cfi_undefined x30; blr x19; brk #1");

ASM_FUNCTION(inner, 4, "add w0, w0, #1000; ret");
ASM_FUNCTION(outer, 4, OPEN_FRAME "bl inner" CLOSE_FRAME "ret");
ASM_FUNCTION(call_on_stack, 4,
             OPEN_FRAME
             ".cfi_def_cfa_register x29; mov sp, x1; bl outer\n"
             "mov sp, x29; .cfi_def_cfa_register sp" CLOSE_FRAME "ret");

#include "fibers.h"

int main(void) {
  _Alignas(16) void* stacks[2][WORDS];
  for (int i = 0; i < 2; i++) {
    void** saved = &stacks[i][WORDS - 12];
    saved[0] = i == 0 ? first : second;
    saved[11] = trampoline;
    fibers[i] = saved;
  }
  for (int i = 0; i < 50; i++) round_robin();

  const size_t page = getpagesize();
  char* guard = mmap(NULL, 2 * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  CHECK(guard != MAP_FAILED && mprotect(guard, page, PROT_NONE) == 0);
  for (int i = 0; i < 16000; i++) sum = call_on_stack(sum, guard + page + 768);
  printf("%u\n", sum);
}
