// Checks children that libc does not know of: one shares memory and thread pointer, one does not.
// builds: gcc-O2
// also: musl-O2
// calls: user sharing_child 1
// edge: sharing_child child_work 200000
// edge: main parent_work 200000
// edge: copied_child child_work 100
#include "case.h"

#include <sched.h>
#include <sys/syscall.h>
#include <sys/wait.h>

static unsigned child_sum;

KEEP unsigned child_work(unsigned x) { return mix(x); }
KEEP unsigned parent_work(unsigned x) { return mix(x + 1); }

KEEP int sharing_child(void* unused) {
  for (int i = 0; i < 200000; i++) child_sum = child_work(child_sum);
  return unused != NULL;
}

KEEP void copied_child(void) {
  for (int i = 0; i < 100; i++) child_sum = child_work(child_sum);
  _exit(child_sum % 64);
}

KEEP int reap(pid_t pid) {
  int status;
  CHECK(pid > 0 && waitpid(pid, &status, 0) == pid);
  return status;
}

int main(void) {
  static char stack[1 << 16] __attribute__((aligned(16)));
  pid_t pid = clone(sharing_child, stack + sizeof stack, CLONE_VM | SIGCHLD, NULL);
  unsigned sum = 0;
  for (int i = 0; i < 200000; i++) sum = parent_work(sum);
  CHECK(reap(pid) == 0);
  pid = syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0);
  if (pid == 0) copied_child();
  printf("%u %u %d\n", sum, child_sum, reap(pid));
}
