// Checks an exec by a thread other than the first, after one that fails.
// builds: gcc-O2
// also: musl-O2
// flags: -pthread
// calls: user main 2
// edge: thread_body work 1
// edge: main work 1
#include "case.h"

#include <pthread.h>

KEEP unsigned work(unsigned x) { return mix(x); }

KEEP void* thread_body(void* self) {
  work(execl("/no/such/program", "none", (char*)NULL));
  execl(self, self, "again", (char*)NULL);
  _exit(98);
}

int main(int argc, char** argv) {
  if (argc > 1) return printf("%u\n", work(argc)) < 0;
  pthread_t thread;
  CHECK(pthread_create(&thread, NULL, thread_body, argv[0]) == 0);
  for (;;) pause();
}
