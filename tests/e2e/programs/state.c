// Prints what a process inherits and can see of itself. With an argument, only its effective user.
#include "program.h"

#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/personality.h>
#include <sys/prctl.h>
#include <sys/wait.h>

KEEP void print_descriptors(void) {
  for (int descriptor = 0; descriptor < 4096; descriptor++) {
    int flags = fcntl(descriptor, F_GETFD);
    if (flags >= 0) printf("descriptor %d: %d\n", descriptor, flags);
  }
}

// Prints the lines that start with one of the keys, or with no keys all of them.
KEEP void print_file(const char* path, const char* keys) {
  char line[4096], key[64] = " ";
  FILE* file = fopen(path, "r");
  CHECK(file);
  while (fgets(line, sizeof line, file)) {
    if (!keys || (sscanf(line, "%62s", key + 1) == 1 && strstr(keys, key))) fputs(line, stdout);
  }
  fclose(file);
}

int main(int argc, char** argv) {
  if (argc > 1) return printf("%d\n", geteuid()) < 0;
  print_descriptors();
  puts(argv[0]);
  for (char** variable = environ; *variable; variable++) puts(*variable);
  print_file("/proc/self/limits", NULL);
  print_file("/proc/self/status",
             " Name: Umask: TracerPid: Uid: Gid: Threads: SigPnd: ShdPnd: SigBlk: SigIgn: SigCgt: "
             "CapEff: NoNewPrivs: Seccomp: Cpus_allowed: VmLck:");
  char mounts[64] = "";
  CHECK(readlink("/proc/self/ns/mnt", mounts, sizeof mounts - 1) > 0);
  stack_t signal_stack;
  int death_signal;
  CHECK(sigaltstack(NULL, &signal_stack) == 0 && prctl(PR_GET_PDEATHSIG, &death_signal) == 0);
  printf("%s %d %d %d %d %x\n", mounts, signal_stack.ss_flags, death_signal, nice(0),
         waitpid(-1, NULL, WNOHANG | __WALL), personality(0xffffffff));
}
