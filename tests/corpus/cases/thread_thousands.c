// Checks 2000 threads that are all alive at once.
// builds: gcc-O2
// also: musl-O2
// flags: -pthread
// calls: user thread_body 2000
// edge: thread_body work 4000
#include "case.h"

#include <pthread.h>

enum { THREADS = 2000 };

static pthread_barrier_t all_alive;

KEEP unsigned work(unsigned x) { return mix(x); }

KEEP void* thread_body(void* argument) {
  unsigned x = work((size_t)argument);
  pthread_barrier_wait(&all_alive);
  return (void*)(size_t)mix(work(x));
}

int main(void) {
  static pthread_t threads[THREADS];
  pthread_attr_t small;
  CHECK(pthread_attr_init(&small) == 0 && pthread_attr_setstacksize(&small, 1 << 17) == 0);
  CHECK(pthread_barrier_init(&all_alive, NULL, THREADS) == 0);
  for (size_t i = 0; i < THREADS; i++)
    NEED(pthread_create(&threads[i], &small, thread_body, (void*)i) == 0, "2000 threads");
  size_t sum = 0;
  for (int i = 0; i < THREADS; i++) {
    void* result;
    CHECK(pthread_join(threads[i], &result) == 0);
    sum += (size_t)result;
  }
  printf("%zu\n", sum);
}
