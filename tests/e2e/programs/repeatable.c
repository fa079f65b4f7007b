// Linked with --wrap, makes a program take the same path in every run, under any tool.
// Lua hashes the time and the addresses of its stack and heap, so all three are fixed here.
#include "program.h"

#include <pthread.h>
#include <string.h>
#include <time.h>

int __real_main(int argc, char** argv);

time_t __wrap_time(time_t* now) { return now ? *now = 1 : 1; }

clock_t __wrap_clock(void) { return 1; }

void* __wrap_realloc(void* old, size_t size) {
  static _Alignas(16) char heap[64 << 20];
  static size_t used;
  CHECK(used + 2 * size + 32 < sizeof heap);
  char* block = heap + used + 16;
  used += (size + 31) / 16 * 16;
  ((size_t*)block)[-1] = size;
  if (old) memcpy(block, old, ((size_t*)old)[-1] < size ? ((size_t*)old)[-1] : size);
  return block;
}

void __wrap_free(void* block) { (void)block; }

static void* run_main(void* argv) { return __real_main(2, argv) ? argv : NULL; }

int __wrap_main(int argc, char** argv) {
  static _Alignas(4096) char stack[1 << 20];
  pthread_attr_t attributes;
  pthread_t thread;
  CHECK(argc == 2 && pthread_attr_init(&attributes) == 0);
  CHECK(pthread_attr_setstack(&attributes, stack, sizeof stack) == 0);
  CHECK(pthread_create(&thread, &attributes, run_main, argv) == 0);
  void* status;
  CHECK(pthread_join(thread, &status) == 0);
  return status != NULL;
}
