// Checks that every register, vector and flag passes a call, a return and a system call unchanged,
// also at a thread's first call and when its ring fills up.
// builds: gcc-O2 gcc-O2-bti
// arch: arm64
// flags: -pthread
// calls: user call_with 80040
// edge: call_with exchange 80000
// under: call_with syscall openat 40
#include "arm64.h"

#include <pthread.h>
#include <stdint.h>
#include <string.h>
#include <sys/syscall.h>

typedef struct {
  _Alignas(16) uint64_t x[29];  // x29 points to the states.
  uint64_t flags;
  uint64_t v[64];
} State;

// What call_with() loads; what exchange() finds and then loads; what call_with() finds.
typedef struct {
  State given, arrived, returned, received;
} States;

void call_with(States*, int with_syscall);

#define EACH_X "0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18,19,20,21,22,23,24,25,26,27,28"
__asm__(
    ".macro each x, v, state\n"
    "  .irp n," EACH_X
    "; \\x x\\n, [x29, #752 * \\state + 8 * \\n]; .endr\n"
    "  .irp n," EACH_X
    ",29,30,31; \\v q\\n, [x29, #752 * \\state + 240 + 16 * \\n]; .endr\n"
    ".endm\n"
    ".macro load state\n"
    "  ldr x0, [x29, #752 * \\state + 232]; msr nzcv, x0; each ldr, ldr, \\state\n"
    ".endm\n"
    ".macro store state\n"
    "  each str, str, \\state; mrs x0, nzcv; str x0, [x29, #752 * \\state + 232]\n"
    ".endm");

ASM_FUNCTION(exchange, 4, "store 1; load 2; ret");
ASM_FUNCTION(call_with, 4,
             OPEN_FRAME
             "sub sp, sp, #752; .cfi_adjust_cfa_offset 752\n"
             "mov x29, sp; store 0; ldr x29, [sp]\n"
             "cbnz w1, 1f\n"
             "load 0; bl exchange; b 2f\n"
             "1: load 2; svc #0\n"
             "2: store 3; mov x29, sp; load 0\n"
             "add sp, sp, #752; .cfi_adjust_cfa_offset -752" CLOSE_FRAME "ret");

static void scramble(State* state, uint64_t seed) {
  for (int i = 0; i < 29; i++) state->x[i] = seed = seed * 6364136223846793005 + 1;
  for (int i = 0; i < 64; i++) state->v[i] = seed = seed * 6364136223846793005 + 1;
  state->flags = seed >> 60 << 28;
}

INLINE int same(const State* a, const State* b) {
  uint64_t difference = a->flags ^ b->flags;
  for (int i = 0; i < 29; i++) difference |= a->x[i] ^ b->x[i];
  for (int i = 0; i < 64; i++) difference |= a->v[i] ^ b->v[i];
  return difference == 0;
}

static void* run(void* unused) {
  States states;
  for (int i = 0; i < 40000; i++) {
    if (i % 1000 == 0) scramble(&states.given, i), scramble(&states.returned, ~i);
    call_with(&states, 0);
    CHECK(same(&states.given, &states.arrived) && same(&states.returned, &states.received));
  }
  for (int i = 0; i < 20; i++) {
    scramble(&states.returned, i);
    states.returned.x[8] = SYS_openat;
    states.returned.x[1] = (uintptr_t) "/no/such/file";
    states.returned.x[2] = 0;
    call_with(&states, 1);
    states.returned.x[0] = -2;  // ENOENT
    CHECK(same(&states.returned, &states.received));
  }
  return unused;
}

int main(void) {
  pthread_t thread;
  CHECK(pthread_create(&thread, NULL, run, NULL) == 0 && pthread_join(thread, NULL) == 0);
  run(NULL);
}
