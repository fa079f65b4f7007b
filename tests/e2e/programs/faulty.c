// usage: faulty CALLS
// Each call takes 16 page faults, so the kernel has far more to tell than the probes.
#include <sys/mman.h>

#include "program.h"

enum { PAGES = 16 };

KEEP void touch(volatile char* pages, long page_size) {
  for (int i = 0; i < PAGES; ++i) pages[i * page_size] = 1;
}

int main(int argc, char** argv) {
  CHECK(argc > 1);
  long page_size = sysconf(_SC_PAGESIZE);
  char* pages =
      mmap(NULL, PAGES * page_size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  CHECK(pages != MAP_FAILED);
  for (long calls = atol(argv[1]); calls > 0; --calls) {
    touch(pages, page_size);
    CHECK(madvise(pages, PAGES * page_size, MADV_DONTNEED) == 0);
  }
}
