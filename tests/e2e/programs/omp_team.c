// One region, started along two paths. Thread 0 waits at a barrier inside it, and thread 1 at its
// end. They sleep, so that a busy machine does not change who waits.
#include <omp.h>
#include <unistd.h>

#define KEEP __attribute__((noinline))

static volatile int rounds;

KEEP void rest(int thread, int microseconds) {
  if (omp_get_thread_num() == thread) usleep(microseconds);
  rounds++;
}

KEEP void solve(void) {
#pragma omp parallel num_threads(2)
  {
    rest(1, 90000);
#pragma omp barrier
    rest(0, 30000);
  }
  rounds++;
}

KEEP void refine(void) {
  solve();
  rounds++;
}

int main(void) {
  solve();
  refine();
  return 0;
}
