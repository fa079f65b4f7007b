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

__attribute__((noipa)) static void watch_toggle(void) {
#ifdef __i386__
  __builtin_ia32_writeeflags_u32(__builtin_ia32_readeflags_u32() ^ 0x100);
#else
  __builtin_ia32_writeeflags_u64(__builtin_ia32_readeflags_u64() ^ 0x100);
#endif
}

__attribute__((noipa)) static int leaf(int x) { return sink += x; }
__attribute__((noipa)) static int jumper(int x) { return leaf(x + 1); }
__attribute__((noipa)) static int at_once(int (*callee)(int)) { return callee(1) + 1; }

__attribute__((noipa)) static void work(void) {
  sink += at_once(jumper);
  sink += div(sink, 3).rem + madvise(NULL, 0, MADV_NORMAL);  // This site has probes in any case.
}

// Signals are blocked while a site is made, so the first round is not stepped.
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
