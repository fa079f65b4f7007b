// Checks a leaf that starts with an exclusive load, and an exclusive access that two functions
// share. A probe between its halves would make it fail for ever.
// builds: gcc-O2
// arch: arm64
// flags: -pthread
// calls: user add_one 40000
// calls: user add_in_halves 40000
#include "arm64.h"

#include <pthread.h>

void add_one(long*);
long open_access(long*);
int close_access(long*, long);

ASM_FUNCTION(add_one, 4, "1: ldaxr x1, [x0]; add x1, x1, #1; stlxr w2, x1, [x0]; cbnz w2, 1b; ret");
ASM_FUNCTION(open_access, 4, "ldaxr x0, [x0]; ret");
ASM_FUNCTION(close_access, 4, "stlxr w2, x1, [x0]; mov w0, w2; ret");

static long counter;

KEEP void add_in_halves(void) {
  while (close_access(&counter, open_access(&counter) + 1) != 0) continue;
}

static void* run(void* unused) {
  for (int i = 0; i < 20000; i++) add_one(&counter), add_in_halves();
  return unused;
}

int main(void) {
  pthread_t thread;
  CHECK(pthread_create(&thread, NULL, run, NULL) == 0);
  run(NULL);
  CHECK(pthread_join(thread, NULL) == 0);
  printf("%ld\n", counter);
}
