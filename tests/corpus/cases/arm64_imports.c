// Checks one import that is called through the PLT, through the GOT, by tail calls of both, and
// through a register that keeps its address or its page. A register that may hold either of two
// imports must not get the name of one.
// builds: gcc-O2 gcc-O2-nopie gcc-O2-noplt-now gcc-O2-gold clang-O3-lld-now
// arch: arm64
// calls: library rand_r 100
// calls: library atoi 5
// edge: call_plt rand_r 10
// edge: call_got rand_r 10
// edge: jump_plt rand_r 10
// edge: jump_got rand_r 10
// edge: keeps_address rand_r 30
// edge: keeps_page rand_r 30
// calls: library atol 5
// edge: chooses atoi 5
// edge: chooses atol 5
#include "arm64.h"

int call_plt(unsigned*), call_got(unsigned*), jump_plt(unsigned*), jump_got(unsigned*);
int keeps_address(unsigned*), keeps_page(unsigned*), chooses(const char*, int);

#define PAGE(into, name) "adrp " #into ", :got:" #name "\n"
#define SLOT(into, page, name) "ldr " #into ", [" #page ", :got_lo12:" #name "]\n"
#define LOAD(into, name) PAGE(into, name) SLOT(into, into, name)
#define THRICE(before, call)                                                                  \
  OPEN_FRAME "stp x19, x20, [sp, #16]; orr x20, x0, #3\n" before "1: and x0, x20, #~3\n" call \
             "; sub x20, x20, #1; tst x20, #3; b.ne 1b\n"                                     \
             "ldp x19, x20, [sp, #16]" CLOSE_FRAME "ret"

ASM_FUNCTION(call_plt, 4, OPEN_FRAME "bl rand_r" CLOSE_FRAME "ret");
ASM_FUNCTION(call_got, 4, OPEN_FRAME LOAD(x1, rand_r) "blr x1" CLOSE_FRAME "ret");
ASM_FUNCTION(jump_plt, 4, "b rand_r");
ASM_FUNCTION(jump_got, 4, LOAD(x1, rand_r) "mov x16, x1; br x16");
ASM_FUNCTION(keeps_address, 4, THRICE(LOAD(x19, rand_r), "blr x19"));
ASM_FUNCTION(keeps_page, 4, THRICE(PAGE(x19, rand_r), SLOT(x8, x19, rand_r) "blr x8"));
ASM_FUNCTION(chooses, 4,
             OPEN_FRAME LOAD(x9, atoi) "cbz w1, 1f\n" LOAD(x9, atol) "1: blr x9" CLOSE_FRAME "ret");

int main(void) {
  unsigned seed = 1;
  for (int i = 0; i < 10; i++) {
    printf("%d %d %d %d\n", call_plt(&seed), call_got(&seed), jump_plt(&seed), jump_got(&seed));
    printf("%d %d %d\n", keeps_address(&seed), keeps_page(&seed), chooses("12", i % 2));
  }
}
