// Checks that code which the program drops from memory is still traced when it comes back.
// builds: gcc-O2
// edge: main work 100
#include "case.h"

#include <stdint.h>
#include <sys/mman.h>

KEEP unsigned work(unsigned x) { return mix(x); }

int main(void) {
  uintptr_t page = sysconf(_SC_PAGESIZE);
  unsigned sum = 0;
  for (int i = 0; i < 100; i++) {
    sum = work(sum);
    if (i % 10 == 0) CHECK(madvise((void*)((uintptr_t)work & -page), page, MADV_DONTNEED) == 0);
  }
  printf("%u\n", sum);
}
