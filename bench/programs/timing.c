// Programs whose true times are known. Each prints what it measured of itself, in nanoseconds.
//   timing spin      three functions that spin for a set time, and the mean that each saw
//   timing empty     a parent of a million empty calls
#include <stdio.h>
#include <string.h>
#include <time.h>

#define KEEP __attribute__((noipa))
#define INLINE static inline __attribute__((always_inline))

INLINE long now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC_RAW, &time);
  return time.tv_sec * 1000000000L + time.tv_nsec;
}

INLINE double spin(long length) {
  const long start = now();
  long end = start;
  while (end - start < length) end = now();
  return (double)(end - start);
}

// The least of many batches, since only some are interrupted.
static double cost_of_a_reading(void) {
  long least = 1000000000;
  for (int batch = 0; batch < 100; batch++) {
    const long start = now();
    for (int reading = 1; reading < 100; reading++) now();
    const long took = now() - start;
    if (took < least) least = took;
  }
  return (double)least / 100;
}

KEEP double spin_1us(void) { return spin(1000); }
KEEP double spin_100us(void) { return spin(100000); }
KEEP double spin_10ms(void) { return spin(10000000); }

// A part of the first reading and the rest of the last are in the function, and yet not in their
// difference. So its own measurement is one reading more than that.
static void measure(const char* name, double (*function)(void), int calls) {
  double sum = 0;
  for (int call = 0; call < calls; call++) sum += function();
  printf("%s %.1f\n", name, sum / calls + cost_of_a_reading());
}

KEEP void empty(void) { __asm__ volatile(""); }

KEEP void parent(void) {
  for (int call = 0; call < 1000000; call++) empty();
}

int main(int count, char** words) {
  if (count == 2 && strcmp(words[1], "spin") == 0) {
    now();  // Binds the symbol.
    measure("spin_1us", spin_1us, 100000);
    measure("spin_100us", spin_100us, 1000);
    measure("spin_10ms", spin_10ms, 10);
  } else if (count == 2 && strcmp(words[1], "empty") == 0) {
    const long start = now();
    parent();
    printf("%ld\n", now() - start);
  } else {
    return 2;
  }
  return 0;
}
