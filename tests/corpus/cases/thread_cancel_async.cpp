// Checks that destructors run when a thread is cancelled at any instruction, a probe's too.
// The unwind tables of 32-bit ARM hold only at calls, so there it fails untraced.
// arch: x86_64 i386 arm64
// builds: gcc-O2 gcc-O2-noplt-now
// flags: -pthread
// calls: library pthread_cancel 100
// calls: user release 100
// edge: thread_body spin 100
#include "case.h"

#include <pthread.h>
#include <semaphore.h>

#if defined(__aarch64__) && !defined(__clang__)
// The linker gives the PLT no unwind tables, so it would fail there untraced too.
extern "C" int rand_r(unsigned*) noexcept __attribute__((noplt));
#endif

static sem_t started;
static unsigned released;

KEEP void release() { released++; }
KEEP unsigned leaf(unsigned x) { return mix(x); }
#if defined(__i386__)
// A call by name needs the PC thunk of crti.o, which has no unwind tables, so it would fail there
// untraced too.
using Random = int (*)(unsigned*);
KEEP unsigned step(unsigned x, Random random = rand_r) { return mix(leaf(x) + random(&x)); }
#else
KEEP unsigned step(unsigned x) { return mix(leaf(x) + rand_r(&x)); }
#endif

KEEP void spin() {
  unsigned x = step(0);
  sem_post(&started);
  pthread_setcanceltype(PTHREAD_CANCEL_ASYNCHRONOUS, nullptr);
  for (;;) x = step(x);
}

KEEP void* thread_body(void* unused) {
  struct Guard {
    ~Guard() { release(); }
  } guard;
  spin();
  return unused;
}

int main() {
  CHECK(sem_init(&started, 0, 0) == 0);
  for (int i = 0; i < 100; i++) {
    pthread_t thread;
    CHECK(pthread_create(&thread, nullptr, thread_body, nullptr) == 0);
    CHECK(sem_wait(&started) == 0);
    usleep(100);
    CHECK(pthread_cancel(thread) == 0 && pthread_join(thread, nullptr) == 0);
  }
  printf("%u\n", released);
}
