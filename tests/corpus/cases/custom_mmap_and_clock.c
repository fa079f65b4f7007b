// Checks a program with its own mmap, clock_gettime and memcpy, which the tracer must not call.
// For Thumb-1, the linker gives the name of each exported function to a veneer.
// builds: gcc-O2
// never: gcc-O2-thumb
// flags: -pthread -rdynamic -fno-builtin
// calls: user mmap 1
// calls: user clock_gettime 1
// calls: user memcpy 1
// edge: thread_body work 100000
#include "case.h"

#include <pthread.h>
#include <sys/syscall.h>
#include <time.h>

#ifdef SYS_mmap2
#undef SYS_mmap
#define SYS_mmap SYS_mmap2
#endif

static volatile unsigned own_calls;

KEEP void* mmap(void* address, size_t size, int protection, int flags, int file, off_t offset) {
  own_calls++;
  return (void*)syscall(SYS_mmap, address, size, protection, flags, file, offset);
}

KEEP int clock_gettime(clockid_t clock, struct timespec* time) {
  *time = (struct timespec){.tv_sec = clock, .tv_nsec = ++own_calls};
  return 0;
}

KEEP void* memcpy(void* to, const void* from, size_t size) {
  own_calls++;
  while (size-- > 0) ((volatile char*)to)[size] = ((const char*)from)[size];
  return to;
}

KEEP unsigned work(unsigned x) { return mix(x); }

KEEP void* thread_body(void* unused) {
  for (int i = 0; i < 100000; i++) work(i);
  return unused;
}

int main(void) {
  pthread_t thread;
  struct timespec now, copy;
  CHECK(pthread_create(&thread, NULL, thread_body, NULL) == 0 && pthread_join(thread, NULL) == 0);
  CHECK(mmap(NULL, 4096, 0, 0, -1, 0) == (void*)-1 && clock_gettime(7, &now) == 0);
  memcpy(&copy, &now, sizeof now);
  printf("%u %ld\n", own_calls, copy.tv_nsec);
}
