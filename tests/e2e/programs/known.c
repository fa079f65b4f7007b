// A program whose every call is known, through all layers and on two threads.
// With the argument `time`, it prints how many nanoseconds its own clock saw around nap().
#include "program.h"

#include <fcntl.h>
#include <pthread.h>
#include <string.h>
#include <time.h>

static volatile unsigned state;
static long long nap_ns;

static inline __attribute__((always_inline)) void scramble(void) { state = state * 69069 + 1; }

KEEP void inner(void) { scramble(); }

KEEP void save(FILE* file) { CHECK(fwrite("line\n", 1, 5, file) == 5); }

KEEP void outer(FILE* file) {
  for (int i = 0; i < 4; i++) inner();
  save(file);
}

KEEP void open_missing(void) { CHECK(open("/no/such/file", O_RDONLY) < 0); }

KEEP void touch_pages(void) {
  static volatile char pages[32 << 12];
  for (size_t i = 0; i < sizeof pages; i += 1 << 12) pages[i] = 1;
}

KEEP void nap(void) { usleep(50000); }

KEEP long long now_ns(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return now.tv_sec * 1000000000LL + now.tv_nsec;
}

KEEP void recurse(int depth) {
  if (depth > 1) {
    recurse(depth - 1);
  } else {
    long long start = now_ns();
    nap();
    nap_ns = now_ns() - start;
  }
  state++;
}

KEEP void* worker(void* unused) {
  pthread_setname_np(pthread_self(), "helper");
  for (int i = 0; i < 7; i++) inner();
  return unused;
}

int main(int argc, char** argv) {
  FILE* file = fopen("saved.txt", "w");
  CHECK(file && setvbuf(file, NULL, _IONBF, 0) == 0);
  for (int i = 0; i < 3; i++) outer(file);
  open_missing();
  touch_pages();
  recurse(10);
  pthread_t thread;
  CHECK(pthread_create(&thread, NULL, worker, NULL) == 0 && pthread_join(thread, NULL) == 0);
  if (argc > 1 && strcmp(argv[1], "time") == 0) {
    printf("%lld\n", nap_ns);
  } else {
    puts("done");
  }
}
