// Checks children in a PID namespace, whose own ids differ from those that the kernel reports.
// builds: gcc-O2
// calls: user announce 2
// edge: announce work 2
// under: announce syscall write 2
#include "case.h"

#include <sched.h>
#include <sys/wait.h>

KEEP unsigned work(unsigned x) { return mix(x); }

KEEP void announce(void) {
  char text[32];
  int size = snprintf(text, sizeof text, "%d %u\n", getpid(), work(1));
  CHECK(write(STDOUT_FILENO, text, size) == size);
}

int main(void) {
  NEED(unshare(CLONE_NEWPID) == 0, "root, for a PID namespace");
  for (int generation = 0; generation < 2; generation++) {
    int status;
    if (fork() != 0) return wait(&status) < 0 || status != 0;
    announce();
  }
}
