// Checks that pthread_exit runs the destructors of traced frames, in the main thread too.
// builds: gcc-O2 clang-O2
// flags: -pthread
// calls: library pthread_exit 5
// calls: user release 25
// edge: thread_body descend 4
// edge: main descend 1
// edge: descend descend 20
#include "case.h"

#include <pthread.h>

KEEP void release(unsigned depth) { printf("%u\n", mix(depth)); }

KEEP unsigned descend(unsigned depth) {
  struct Guard {
    unsigned depth;
    ~Guard() { release(depth); }
  } guard{depth};
  if (depth == 1) pthread_exit(nullptr);
  return depth == 0 ? 0 : mix(descend(depth - 1));
}

KEEP void* thread_body(void* unused) {
  mix(descend(5));
  return unused;
}

int main() {
  for (int i = 0; i < 4; i++) {
    pthread_t thread;
    CHECK(pthread_create(&thread, nullptr, thread_body, nullptr) == 0);
    CHECK(pthread_join(thread, nullptr) == 0);
  }
  return mix(descend(5));
}
