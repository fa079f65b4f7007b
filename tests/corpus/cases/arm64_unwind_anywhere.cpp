// Checks that a signal handler can throw from every instruction of a call, a call of an import and
// a system call. The parent lists them by single steps, and then stops the child at each in turn.
// builds: gcc-O2-noplt-now gcc-O2-bti
// arch: arm64
// flags: -fno-plt
// calls: user leaf >=1
#include "arm64.h"

#include <elf.h>
#include <signal.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <sys/user.h>
#include <sys/wait.h>

#include <set>

extern "C" void scene();

ASM_FUNCTION(leaf, 4, "cbz x0, 1f; add x0, x0, #1; 1: ret");
ASM_FUNCTION(asks_kernel, 4, "mov x8, #4095; mov x8, x8; add x8, x8, #0; svc #0; nop; ret");
ASM_FUNCTION(signs, 4, PACIASP OPEN_FRAME "bl leaf" CLOSE_FRAME AUTIASP "b asks_kernel");
ASM_FUNCTION(scene, 4,
             BTI_C OPEN_FRAME
             "bl signs\n"
             "adrp x1, :got:labs; ldr x1, [x1, :got_lo12:labs]; blr x1\n"
             "brk #0xf000" CLOSE_FRAME "ret");

static void interrupt(int) { throw 1; }

// Where it catches, it needs its stack pointer and the registers that calls preserve.
static void play() {
  struct sigaction action = {};
  action.sa_handler = interrupt;
  action.sa_flags = SA_NODEFER;
  CHECK(sigaction(SIGUSR1, &action, nullptr) == 0 && ptrace(PTRACE_TRACEME, 0, 0, 0) == 0);
  volatile unsigned on_stack = 0;
  for (unsigned in_register = 0;; on_stack = in_register = mix(in_register)) {
    try {
      __asm__ volatile("brk #0xf000");
      scene();
    } catch (int) {
    }
    CHECK(on_stack == in_register);
  }
}

static pid_t child;
static user_regs_struct registers;

static void transfer(__ptrace_request request, long set, void* data, size_t size) {
  iovec part = {data, size};
  CHECK(ptrace(request, child, set, &part) == 0);
}

static unsigned instruction() { return ptrace(PTRACE_PEEKTEXT, child, registers.pc, 0); }
static bool at_break() { return instruction() == 0xd43e0000; }  // brk #0xf000

static void await() {
  int status = 0;
  CHECK(waitpid(child, &status, 0) == child && WIFSTOPPED(status) && WSTOPSIG(status) == SIGTRAP);
  transfer(PTRACE_GETREGSET, NT_PRSTATUS, &registers, sizeof registers);
}

static void resume(__ptrace_request how, long signal = 0) {
  CHECK(ptrace(how, child, 0, signal) == 0);
  await();
}

static void skip() {
  registers.pc += 4;
  transfer(PTRACE_SETREGSET, NT_PRSTATUS, &registers, sizeof registers);
}

// An exclusive store fails under single steps, so it is done for the child.
static void step() {
  const unsigned word = instruction();
  if ((word & 0xffc00000) != 0xc8000000) return resume(PTRACE_SINGLESTEP);
  auto* const x = registers.regs;
  CHECK(ptrace(PTRACE_POKEDATA, child, x[word >> 5 & 31], x[word & 31]) == 0);
  if (word >> 21 & 1) ptrace(PTRACE_POKEDATA, child, x[word >> 5 & 31] + 8, x[word >> 10 & 31]);
  x[word >> 16 & 31] = 0;
  skip();
}

static void set_breakpoint(unsigned long address) {
  struct {
    unsigned long info, address, control;
  } state = {0, address, address != 0 ? 0x1e5ul : 0};  // Four bytes, in user mode, enabled.
  transfer(PTRACE_SETREGSET, NT_ARM_HW_BREAK, &state, sizeof state);
}

int main() {
  alarm(250);  // An unwinder that is misled may never stop.
  child = fork();
  if (child == 0) play();
  await();
  CHECK(ptrace(PTRACE_SETOPTIONS, child, 0, PTRACE_O_EXITKILL) == 0);
  for (int i = 0; i < 2; i++) skip(), resume(PTRACE_CONT);  // Once to make the stubs.

  std::set<unsigned long> places;
  const unsigned long in_play = registers.pc;  // Where a try block only covers calls.
  for (skip(); !at_break(); step()) {
    if (registers.pc - in_play > 32) places.insert(registers.pc);
  }
  skip(), resume(PTRACE_CONT);

  size_t thrown = 0;
  for (const unsigned long place : places) {
    skip();
    set_breakpoint(place);
    resume(PTRACE_CONT);
    set_breakpoint(0);
    // A probe may take a rare path, and so miss the place.
    const bool missed = at_break();
    if (missed) skip();
    resume(PTRACE_CONT, missed ? 0 : SIGUSR1);
    CHECK(at_break());
    thrown += !missed;
  }
  fprintf(stderr, "threw from %zu of %zu places\n", thrown, places.size());
  CHECK(thrown > 20 && thrown > places.size() * 3 / 4);
}
