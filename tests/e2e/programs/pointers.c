// Calls libc through pointers, and its own functions through a table and from a switch.
#include <stdio.h>
#include <stdlib.h>
#include <sys/time.h>
#include <unistd.h>

static int (*volatile page_size)(void) = getpagesize;
static int (*volatile time_of_day)(struct timeval*, void*) = gettimeofday;
static volatile unsigned sink;

__attribute__((noinline)) static unsigned leaf(unsigned x) { return sink += x; }
static unsigned twice(unsigned x) { return leaf(x) + leaf(x + 1); }
static unsigned plain(unsigned x) { return sink ^= x; }
static unsigned (*volatile table[])(unsigned) = {twice, plain};

// A leaf with data in its red zone, whose cases must not be taken for functions.
__attribute__((noinline)) static unsigned pick(unsigned x) {
  volatile unsigned kept[4] = {3, 5, 7, 11};
  switch (x) {
    case 0:
      return kept[3];
    case 1:
      return kept[2] * sink;
    case 2:
      return sink;
    case 3:
      return kept[3] + kept[2];
    case 4:
      return sink >> 3;
    case 5:
      return kept[1] - sink;
    default:
      return kept[0];
  }
}

int main(void) {
  struct timeval now;
  time_of_day(&now, NULL);
  for (unsigned i = 0; i < 7; i++) printf("%u %u %d\n", table[i % 2](i), pick(i), page_size());
}
