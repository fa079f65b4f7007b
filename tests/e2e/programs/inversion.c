// Three real-time threads on one CPU. In both calls of main's, `relay` is the other party, but it
// is `hog` that has the CPU.
#define _GNU_SOURCE
#include "program.h"

#include <pthread.h>
#include <sched.h>
#include <semaphore.h>

static sem_t request, reply, work;
static volatile int passes_on, sink;

static void set_priority(pthread_t thread, int priority) {
  const struct sched_param parameters = {priority};
  CHECK(pthread_setschedparam(thread, SCHED_FIFO, &parameters) == 0);
}

KEEP void* hog(void* unused) {
  while (sem_wait(&work) == 0) {
    for (int i = 0; i < 50000000; i++) sink += i;
  }
  return unused;
}

KEEP void* relay(void* unused) {
  while (sem_wait(&request) == 0) sem_post(passes_on ? &work : &reply);
  return unused;
}

KEEP void ask(void) {
  sem_post(&work);
  sem_post(&request);
  sem_wait(&reply);
}

KEEP void tell(void) {
  passes_on = 1;
  sem_post(&request);
}

int main(void) {
  cpu_set_t cpus;
  CPU_ZERO(&cpus);
  CPU_SET(sched_getcpu(), &cpus);
  CHECK(sched_setaffinity(0, sizeof cpus, &cpus) == 0);
  sem_init(&request, 0, 0), sem_init(&reply, 0, 0), sem_init(&work, 0, 0);
  pthread_t thread;
  CHECK(pthread_create(&thread, NULL, relay, NULL) == 0);
  set_priority(thread, 3);
  CHECK(pthread_create(&thread, NULL, hog, NULL) == 0);
  set_priority(thread, 4);
  usleep(100000);  // Until both wait.

  set_priority(pthread_self(), 5);
  ask();
  set_priority(pthread_self(), 2);
  tell();
}
