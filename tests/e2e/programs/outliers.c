// Each function has one slow call, number 150, for a reason of its own. `shared` runs in 3 threads.
#define _GNU_SOURCE
#include <pthread.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define KEEP __attribute__((noipa))

enum { CALLS = 200, SLOW = 150 };

static int channel[2];
static volatile int sink, hog_wanted, hog_done;

KEEP void item(void) {
  for (int i = 0; i < 200; i++) sink += i;
}
KEEP void batch(int slow) {
  for (int i = 0; i < (slow ? 100000 : 4); i++) item();
}
KEEP void crunch(int slow) {
  for (int i = 0; i < (slow ? 40000000 : 2000); i++) sink += i;
}
KEEP void back_off(void) { usleep(60000); }
KEEP void retry(int slow) {
  if (slow) back_off();
}

KEEP void prepare(void) { usleep(100000); }
KEEP void* produce(void* unused) {
  prepare();
  return write(channel[1], "x", 1) == 1 ? unused : NULL;
}
KEEP void receive(void) {
  char byte;
  if (read(channel[0], &byte, 1) != 1) abort();
}

KEEP void* hog(void* unused) {
  while (!hog_wanted) usleep(1000);
  for (int i = 0; i < 60000000; i++) sink += i;
  hog_done = 1;
  return unused;
}
KEEP void victim(int slow) {
  hog_wanted = slow;
  while (slow && !hog_done) continue;
}

KEEP void shared(int slow) {
  if (slow) back_off();
}
KEEP void* share(void* unused) {
  for (int call = 1; call <= CALLS; call++) {
    shared(call == SLOW);
    if (call % 20 == 0) usleep(100);
  }
  return unused;
}

static char* volatile text = "text";
KEEP void allocate(void) { text = strdup(text); }

int main(void) {
  pthread_t threads[3];
  for (int i = 0; i < 3; i++) pthread_create(&threads[i], NULL, share, NULL);
  for (int i = 0; i < 3; i++) pthread_join(threads[i], NULL);
  if (pipe(channel) != 0) return 1;
  for (int call = 1; call <= CALLS; call++) {
    batch(call == SLOW);
    crunch(call == SLOW);
    retry(call == SLOW);
    if (call == SLOW) pthread_create(threads, NULL, produce, NULL);
    if (call != SLOW && write(channel[1], "x", 1) != 1) return 1;
    receive();
  }
  allocate();

  cpu_set_t cpus;
  CPU_ZERO(&cpus);
  CPU_SET(sched_getcpu(), &cpus);
  sched_setaffinity(0, sizeof cpus, &cpus);
  pthread_create(threads + 1, NULL, hog, NULL);
  for (int call = 1; call <= CALLS; call++) victim(call == SLOW);
  return pthread_join(threads[0], NULL) | pthread_join(threads[1], NULL);
}
