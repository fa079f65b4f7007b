// Checks that vfork children, killed at any moment, leave nothing in their parent that blocks it.
// builds: gcc-O2
// flags: -pthread
// edge: main launch 400
#include "case.h"

#include <pthread.h>
#include <signal.h>
#include <sys/wait.h>

static volatile pid_t victim;

KEEP void* assassin(void* unused) {
  for (;;) {
    pid_t pid = __atomic_exchange_n(&victim, 0, __ATOMIC_RELAXED);
    pid != 0 ? kill(pid, SIGKILL) : usleep(20);
  }
  return unused;
}

KEEP void launch(void) {
  pid_t pid = vfork();
  if (pid == 0) {
    victim = getpid();
    for (;;) execl("/nonexistent", "nothing", (char*)NULL);
  }
  CHECK(waitpid(pid, NULL, 0) == pid);
}

int main(void) {
  pthread_t thread;
  CHECK(pthread_create(&thread, NULL, assassin, NULL) == 0);
  for (int i = 0; i < 400; i++) launch();
}
