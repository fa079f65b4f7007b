// A real-time thread with locked memory. It prints what its own steady state cost it.
// With an argument it never sleeps, and so starves whatever shares its CPU.
#include "program.h"

#include <pthread.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/resource.h>

enum { CYCLES = 300, NOT_ALLOWED = 77 };

static volatile unsigned state;
static int starves;

KEEP void leaf(void) { state++; }

KEEP void step(void) {
  for (int i = 0; i < (starves ? 2000 : 20); i++) leaf();
  if (!starves) usleep(200);
}

KEEP void steady_state(int cycles) {
  for (int i = 0; i < cycles; i++) step();
}

KEEP void* control(void* unused) {
  struct rusage before, after;
  steady_state(1);
  getrusage(RUSAGE_THREAD, &after);
  getrusage(RUSAGE_THREAD, &before);
  steady_state(CYCLES);
  getrusage(RUSAGE_THREAD, &after);
  printf("%ld faults, %ld waits\n", after.ru_minflt - before.ru_minflt,
         after.ru_nvcsw - before.ru_nvcsw);
  return unused;
}

int main(int argc, char** argv) {
  starves = argc > 1 && argv[1][0] != 0;
  if (sched_setscheduler(0, SCHED_FIFO, &(struct sched_param){50}) != 0 ||
      mlockall(MCL_CURRENT | MCL_FUTURE) != 0) {
    return NOT_ALLOWED;
  }
  pthread_t thread;
  control(NULL);
  CHECK(pthread_create(&thread, NULL, control, NULL) == 0 && pthread_join(thread, NULL) == 0);
}
