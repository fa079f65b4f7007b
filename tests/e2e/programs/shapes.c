// usage: shapes names | deep DEPTH | threads COUNT | paths DEPTH | spike CALLS
// Runs whose shape is hard to show.
#include "program.h"

#include <pthread.h>
#include <semaphore.h>
#include <string.h>

static volatile long sink;
static sem_t turn;

KEEP void leaf(void) { sink++; }

// It reads its return address, so its calls cannot be timed.
KEEP void untimed(void) { sink += __builtin_return_address(0) != NULL; }

// Tests give it an awkward name.
KEEP void renamed(void) {
  usleep(1000);
  untimed();
}

KEEP void descend(long depth) { depth > 0 ? descend(depth - 1) : leaf(); }

KEEP void right(long depth);
KEEP void left(long depth) { depth > 0 ? (left(depth - 1), right(depth - 1)) : (void)0; }
KEEP void right(long depth) { depth > 0 ? (left(depth - 1), right(depth - 1)) : (void)0; }

KEEP void* waiter(void* unused) {
  sem_wait(&turn);
  leaf();
  return unused;
}

KEEP void never_called(void) { sink--; }

KEEP void stall(void) {
  for (int i = 0; i < 50; i++) leaf();
  usleep(400000);
}

KEEP void step(int is_slow) {
  if (sink < 0) never_called();
  for (int i = 0; i < 99; i++) leaf();
  if (is_slow) stall();
}

int main(int argc, char** argv) {
  CHECK(argc > 1);
  long count = argc > 2 ? atol(argv[2]) : 0;
  if (strcmp(argv[1], "names") == 0) renamed();
  if (strcmp(argv[1], "deep") == 0) descend(count);
  if (strcmp(argv[1], "paths") == 0) left(count);
  if (strcmp(argv[1], "spike") == 0) {
    for (long i = 1; i <= count / 100; i++) step(i == count / 200);
  }
  if (strcmp(argv[1], "threads") == 0) {
    pthread_t threads[count];
    sem_init(&turn, 0, 0);
    for (long i = 0; i < count; i++) CHECK(pthread_create(&threads[i], NULL, waiter, NULL) == 0);
    usleep(100000);
    for (long i = 0; i < count; i++) sem_post(&turn);
    for (long i = 0; i < count; i++) pthread_join(threads[i], NULL);
  }
  return 0;
}
