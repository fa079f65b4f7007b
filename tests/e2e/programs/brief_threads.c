// Starts threads one after another, each of which sets one timer.
#include "program.h"

#include <pthread.h>
#include <time.h>

static KEEP void* nap(void* unused) {
  nanosleep(&(struct timespec){0, 20000}, NULL);
  return unused;
}

int main(void) {
  for (int i = 0; i < 500; ++i) {
    pthread_t thread;
    CHECK(pthread_create(&thread, NULL, nap, NULL) == 0 && pthread_join(thread, NULL) == 0);
  }
  return 0;
}
