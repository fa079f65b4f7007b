// Does each thing at which the tracer must step in, with the same system calls in every run.
#include "program.h"

#include <dlfcn.h>
#include <pthread.h>
#include <signal.h>
#include <sys/wait.h>

KEEP void on_signal(int number) { CHECK(number == SIGUSR1); }

KEEP void* thread_body(void* unused) { return unused; }

KEEP void reap(pid_t pid) {
  int status;
  CHECK(waitpid(pid, &status, 0) == pid && status == 0);
}

int main(int argc, char** argv) {
  if (argc > 1) return 0;
  // Under a tracer, even an ignored signal would interrupt waitpid and have it made again.
  sigset_t child;
  CHECK(sigemptyset(&child) == 0 && sigaddset(&child, SIGCHLD) == 0);
  CHECK(sigprocmask(SIG_BLOCK, &child, NULL) == 0);

  CHECK(signal(SIGUSR1, on_signal) != SIG_ERR && raise(SIGUSR1) == 0);
  void* library = dlopen("libm.so.6", RTLD_NOW);
  CHECK(library && dlclose(library) == 0);

  pid_t pid = fork();
  if (pid == 0) _exit(execl(argv[0], argv[0], "child", (char*)NULL));
  reap(pid);
  pid = vfork();
  if (pid == 0) _exit(execl(argv[0], argv[0], "child", (char*)NULL));
  reap(pid);

  // A join that blocks would make a futex call in some runs only.
  pthread_t thread;
  CHECK(pthread_create(&thread, NULL, thread_body, NULL) == 0);
  while (pthread_tryjoin_np(thread, NULL) != 0) {
    for (volatile int i = 0; i < 100000; i++) continue;
  }
}
