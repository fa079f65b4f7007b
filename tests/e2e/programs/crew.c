// usage: crew CALLS FILE
// Four threads make that many calls each. Then they all stay until the file exists.
#include "program.h"

#include <pthread.h>

static long calls;
static pthread_barrier_t barrier;

KEEP unsigned leaf(unsigned x) {
  __asm__ volatile("");
  return x * 69069 + 1;
}

KEEP void* work(void* stay) {
  unsigned x = 0;
  for (long i = 0; i < calls; i++) {
    x = leaf(x);
    if (i % 1000 == 0) getppid();
  }
  if (pthread_barrier_wait(&barrier) != 0) dprintf(STDOUT_FILENO, "done %u\n", x);
  await_file(stay);
  return NULL;
}

int main(int argc, char** argv) {
  CHECK(argc == 3);
  calls = atol(argv[1]);
  pthread_barrier_init(&barrier, NULL, 4);
  pthread_t threads[3];
  for (int i = 0; i < 3; i++) CHECK(pthread_create(&threads[i], NULL, work, argv[2]) == 0);
  work(argv[2]);
  for (int i = 0; i < 3; i++) pthread_join(threads[i], NULL);
}
