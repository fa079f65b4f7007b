// A 1 kHz loop that misses its 500 us deadline three times, for three reasons: a lock that the
// logger holds (call 1001), first-touch page faults (call 3001), and a rare slow path (call 5001).
// cc -O2 -pthread control_loop.c
#include <pthread.h>
#include <semaphore.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#define KEEP __attribute__((noipa))

enum { CYCLES = 6000, HISTORY_PAGES = 1000, PAGE = 4096, PERIOD_NS = 1000000 };

static pthread_mutex_t setpoint_lock = PTHREAD_MUTEX_INITIALIZER;
static sem_t log_wanted;
static volatile char* history;
static volatile double state = 1;

KEEP void flush_log(void) { usleep(2500); }

KEEP void* logger(void* unused) {
  sem_wait(&log_wanted);
  pthread_mutex_lock(&setpoint_lock);
  flush_log();
  pthread_mutex_unlock(&setpoint_lock);
  return unused;
}

KEEP void read_setpoint(void) {
  pthread_mutex_lock(&setpoint_lock);
  state += 1;
  pthread_mutex_unlock(&setpoint_lock);
}

KEEP void store_history(int cycle) {
  int pages = cycle == 3001 ? HISTORY_PAGES : 1;
  for (int i = 0; i < pages; i++) history[i * PAGE] = (char)cycle;
}

KEEP void recalibrate(void) {
  for (int i = 0; i < 400000; i++) state = state * 0.999 + 1;
}

KEEP void update_filter(int cycle) {
  if (cycle == 5001) recalibrate();
  for (int i = 0; i < 3000; i++) state = state * 0.999 + 1;
}

KEEP void control_step(int cycle) {
  read_setpoint();
  store_history(cycle);
  update_filter(cycle);
}

int main(void) {
  size_t size = (size_t)HISTORY_PAGES * PAGE;
  history = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  madvise((void*)history, size, MADV_NOHUGEPAGE);
  sem_init(&log_wanted, 0, 0);
  pthread_t thread;
  pthread_create(&thread, NULL, logger, NULL);

  struct timespec next;
  clock_gettime(CLOCK_MONOTONIC, &next);
  for (int cycle = 1; cycle <= CYCLES; cycle++) {
    next.tv_nsec += PERIOD_NS;
    next.tv_sec += next.tv_nsec / 1000000000;
    next.tv_nsec %= 1000000000;
    clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &next, NULL);
    control_step(cycle);
    if (cycle == 1000) sem_post(&log_wanted);
  }
  return pthread_join(thread, NULL);
}
