// System calls that are easy to miscount, in numbers that do not depend on timing.
#include "program.h"

#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <sys/time.h>

static int ends[2];
static char* self;

static void feed(int number) { CHECK(write(ends[1], &number, 1) == 1); }

// The timer is far enough ahead for the call to have begun.
static void interrupt_soon(void) {
  CHECK(setitimer(ITIMER_REAL, &(struct itimerval){.it_value = {0, 150000}}, NULL) == 0);
}

static void* work(void* unused) {
  for (int i = 0; i < 500; i++) getppid();
  return unused;
}

static void* run_anew(void* unused) {
  usleep(100000);
  execl(self, self, "threads", NULL);
  return unused;
}

int main(int argc, char** argv) {
  pthread_t threads[8];
  self = argv[0];
  CHECK(argc == 2);
  if (strcmp(argv[1], "threads") == 0) {
    for (int i = 0; i < 8; i++) CHECK(pthread_create(&threads[i], NULL, work, NULL) == 0);
    for (int i = 0; i < 8; i++) pthread_join(threads[i], NULL);
  } else if (strcmp(argv[1], "restart") == 0) {
    char byte;
    CHECK(pipe(ends) == 0);
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = feed, .sa_flags = SA_RESTART}, NULL);
    interrupt_soon();
    CHECK(read(ends[0], &byte, 1) == 1);
    interrupt_soon();
    CHECK(sleep(10) > 0);
  } else {
    CHECK(pthread_create(&threads[0], NULL, run_anew, NULL) == 0);
    pause();
  }
  return 0;
}
