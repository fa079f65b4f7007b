// Checks that mlockall succeeds, without privilege, in a process that nearly fills its limit.
// builds: gcc-O2
// calls: library mlockall 1
// edge: main work 100000
#include "case.h"

#include <sys/mman.h>
#include <sys/resource.h>

enum { LIMIT = 8 << 20, NOBODY = 65534 };

// With libc and the stack, the process takes about 7.5 MB.
static volatile char ballast[5 << 20];

KEEP unsigned work(unsigned x) { return mix(x); }

int main(void) {
  NEED(setrlimit(RLIMIT_MEMLOCK, &(struct rlimit){LIMIT, LIMIT}) == 0, "8 MB of locked memory");
  NEED(geteuid() != 0 || setuid(NOBODY) == 0, "a user without privilege");
  NEED(mlockall(MCL_CURRENT | MCL_FUTURE) == 0, "a smaller libc");
  unsigned sum = ballast[0];
  for (int i = 0; i < 100000; i++) sum = work(sum);
  printf("%u\n", sum);
}
