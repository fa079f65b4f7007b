// Prints how many instructions one turn of a loop takes that calls an empty function.
//
// With the argument "step", a parent counts single steps. Otherwise the clock counts, on an
// emulator whose every instruction takes one nanosecond. The least of many rounds is free of
// interrupts.
#include <signal.h>
#include <stdio.h>
#include <sys/ptrace.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum { ROUNDS = 20, TIMED_CALLS = 1000, STEPPED_CALLS = 10 };

// Long enough for a patch on any CPU.
__attribute__((noipa)) void empty(void) { __asm__ volatile("nop; nop; nop; nop; nop"); }

static inline __attribute__((always_inline)) void call(int times) {
  __asm__ volatile("" : "+r"(times));
  while (times-- > 0) empty();
}

static __attribute__((noipa)) long by_clock(int times) {
  struct timespec start, end;
  clock_gettime(CLOCK_MONOTONIC, &start);
  call(times);
  clock_gettime(CLOCK_MONOTONIC, &end);
  return (end.tv_sec - start.tv_sec) * 1000000000 + end.tv_nsec - start.tv_nsec;
}

static __attribute__((noipa)) long by_steps(int times) {
  const pid_t child = fork();
  if (child == 0) {
    if (ptrace(PTRACE_TRACEME, 0, 0, 0) != 0) _exit(1);
    for (int round = 0; round < 3; round++) {
      call(times);
      raise(SIGSTOP);
    }
    _exit(0);
  }
  int status = 0;
  long steps = 0;
  waitpid(child, &status, 0);  // The first round has made the stubs.
  do {
    if (ptrace(PTRACE_SINGLESTEP, child, 0, 0) != 0) _exit(1);
    waitpid(child, &status, 0);
    steps++;
  } while (WSTOPSIG(status) == SIGTRAP);
  kill(child, SIGKILL);
  waitpid(child, &status, 0);
  return steps;
}

static long least(long (*count)(int), int times) {
  long best = count(times);
  for (int round = 1; round < ROUNDS; round++) {
    const long each = count(times);
    if (each < best) best = each;
  }
  return best;
}

int main(int argc, char** argv) {
  (void)argv;
  long (*count)(int) = argc > 1 ? by_steps : by_clock;
  const int times = argc > 1 ? STEPPED_CALLS : TIMED_CALLS;
  printf("%.2f\n", (double)(least(count, 2 * times) - least(count, times)) / times);
}
