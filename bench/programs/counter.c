// Prints the nanoseconds that two reads of the CPU's counter take: the floor for timing a call.
#include <stdio.h>
#include <time.h>
#include <x86intrin.h>

enum { PAIRS = 5000000 };

static double now_ns(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC_RAW, &now);
  return now.tv_sec * 1e9 + now.tv_nsec;
}

int main(void) {
  volatile unsigned long long sink;
  double start = now_ns();
  for (int i = 0; i < PAIRS; i++) {
    sink = __rdtsc();
    sink = __rdtsc();
  }
  (void)sink;
  printf("%.2f\n", (now_ns() - start) / PAIRS);
}
