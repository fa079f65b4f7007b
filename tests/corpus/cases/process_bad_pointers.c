// Checks that system calls which the tracer watches still fail on a pointer to nothing.
// builds: gcc-O2
// calls: library syscall 4
#include "case.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/syscall.h>

enum { CLONE3 = 435, CLONE_ARGS_SIZE = 64 };

int main(void) {
  void* nothing = mmap(NULL, 4096, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  printf("%d\n", syscall(CLONE3, nothing, CLONE_ARGS_SIZE) == -1 ? errno : 0);
  printf("%d\n", syscall(SYS_openat, AT_FDCWD, nothing, O_RDONLY) == -1 ? errno : 0);
  printf("%d\n", syscall(SYS_execve, nothing, NULL, NULL) == -1 ? errno : 0);
  printf("%d\n", syscall(SYS_seccomp, 1, 0, nothing) == -1 ? errno : 0);
}
