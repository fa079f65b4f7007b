// Checks posix_spawn, also when its exec fails, and system().
// builds: gcc-O2 gcc-O2-noplt-now
// also: musl-O2
// calls: library posix_spawn 4
// calls: user child_work 4
// edge: launch posix_spawn 4
// edge: main launch 4
#include "case.h"

#include <spawn.h>
#include <sys/wait.h>

KEEP unsigned child_work(unsigned x) { return mix(x); }

KEEP int launch(char* path) {
  char* arguments[] = {path, "child", NULL};
  pid_t pid;
  int status, error = posix_spawn(&pid, path, NULL, NULL, arguments, environ);
  if (error != 0) return -error;
  CHECK(waitpid(pid, &status, 0) == pid);
  return status;
}

int main(int argc, char** argv) {
  if (argc > 1) return child_work(argc) % 64;
  printf("%d\n", launch("/no/such/program"));
  for (int i = 0; i < 3; i++) printf("%d\n", launch(argv[0]));
  CHECK(setenv("SELF", argv[0], 1) == 0);
  printf("%d\n", system("\"$SELF\" child"));
}
