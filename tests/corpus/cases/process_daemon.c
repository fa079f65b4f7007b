// Checks a daemon that closes its descriptors, changes root and drops privileges, then goes on
// to start a thread and a child.
// builds: gcc-O2
// also: musl-O2
// flags: -pthread
// calls: user serve 3
// edge: serve work 300000
#include "case.h"

#include <pthread.h>
#include <sys/wait.h>

enum { NOBODY = 65534 };

KEEP unsigned work(unsigned x) { return mix(x); }

KEEP void* serve(void* unused) {
  unsigned sum = 0;
  for (int i = 0; i < 100000; i++) sum = work(sum);
  dprintf(STDOUT_FILENO, "%u\n", sum);
  return unused;
}

// Returns in the child. The parent ends as the child does.
KEEP void continue_in_child(void) {
  int status;
  if (fork() == 0) return;
  CHECK(wait(&status) > 0 && WIFEXITED(status));
  _exit(WEXITSTATUS(status));
}

int main(void) {
  continue_in_child();
  CHECK(setsid() > 0);
  for (int descriptor = 3; descriptor < 1024; descriptor++) close(descriptor);
  NEED(chroot(".") == 0 && setgid(NOBODY) == 0 && setuid(NOBODY) == 0, "root");
  serve(NULL);
  pthread_t thread;
  CHECK(pthread_create(&thread, NULL, serve, NULL) == 0 && pthread_join(thread, NULL) == 0);
  continue_in_child();
  serve(NULL);
}
