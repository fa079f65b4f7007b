// Checks that threads which exec at once leave one new program, which is traced.
// builds: gcc-O2
// also: musl-O2
// flags: -pthread
// edge: main second_image 20
#include "case.h"

#include <pthread.h>
#include <sys/wait.h>

enum { THREADS = 6 };

static pthread_barrier_t ready;

KEEP unsigned second_image(unsigned x) { return mix(x); }

KEEP void* race(void* self) {
  pthread_barrier_wait(&ready);
  execl(self, self, "again", (char*)NULL);
  _exit(98);
}

int main(int argc, char** argv) {
  if (argc > 1) return second_image(argc) == 0;
  for (int round = 0; round < 20; round++) {
    if (fork() == 0) {
      CHECK(pthread_barrier_init(&ready, NULL, THREADS) == 0);
      pthread_t thread;
      for (int i = 0; i < THREADS; i++) CHECK(pthread_create(&thread, NULL, race, argv[0]) == 0);
      for (;;) pause();
    }
    int status;
    CHECK(wait(&status) > 0 && status == 0);
  }
}
