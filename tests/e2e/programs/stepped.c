// On x86: takes a backtrace after each instruction of some calls, and prints how many went astray.
#define _GNU_SOURCE
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unwind.h>

static volatile unsigned steps, astray, sink;
static void* root;

static _Unwind_Reason_Code watch_frame(struct _Unwind_Context* context, void* found) {
  if (_Unwind_GetRegionStart(context) == (_Unwind_Ptr)root) *(int*)found = 1;
  return _URC_NO_REASON;
}

static void watch_step(int number) {
  int found = 0;
  (void)number;
  _Unwind_Backtrace(watch_frame, &found);
  steps++;
  astray += !found;
}

#ifdef __i386__
#define WORD "4"
#define SP "%esp"
#else
#define WORD "8"
#define SP "%rsp"
#endif

// Flips the trap flag. The compiler's builtins for that have no unwind information.
void watch_toggle(void);
asm(".text; .type watch_toggle, @function; watch_toggle: .cfi_startproc\n"
    "pushf; .cfi_adjust_cfa_offset " WORD
    "\n"
    "xorb $1, 1(" SP
    ")\n"
    "popf; .cfi_adjust_cfa_offset -" WORD
    "\n"
    "ret; .cfi_endproc; .size watch_toggle, . - watch_toggle");

__attribute__((noipa)) static int leaf(int x) { return sink += x; }
__attribute__((noipa)) static int jumper(int x) { return leaf(x + 1); }
__attribute__((noipa)) static int at_once(int (*callee)(int)) { return callee(1) + 1; }

__attribute__((noipa)) static void work(void) {
  sink += at_once(jumper);
#ifdef POPS
  sink += div(sink, 3).rem;  // On i386 it pops an argument.
#else
  sink += abs((int)sink);
#endif
  sink += madvise(NULL, 0, MADV_NORMAL);  // This site has probes in any case.
}

// Sites are made in the first round, which is not stepped.
__attribute__((noipa)) static void rounds(int count) {
  for (int i = 0; i < count; i++) {
    if (i > 0) watch_toggle();
    work();
    if (i > 0) watch_toggle();
  }
}

int main(void) {
  root = main;
  signal(SIGTRAP, watch_step);
  raise(SIGTRAP);
  rounds(2);
  printf("%u\n", astray);
  return steps < 20;
}
