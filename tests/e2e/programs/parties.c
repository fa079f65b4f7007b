// Waits whose other party is known. `parties FIFO` only waits for a byte from outside.
#include "program.h"

#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <time.h>

static int ends[2];
static volatile int done;

static long used_ms(void) {
  struct timespec time;
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
  return time.tv_sec * 1000 + time.tv_nsec / 1000000;
}

static void* writer(void* unused) {
  pthread_setname_np(pthread_self(), "writer");
  printf("writer %d\n", gettid());
  usleep(100000);
  CHECK(write(ends[1], "x", 1) == 1);
  return unused;
}

static void* hog(void* unused) {
  pthread_setname_np(pthread_self(), "hog");
  printf("hog %d\n", gettid());
  while (!done) {
  }
  return unused;
}

static KEEP void nap(void) { usleep(20000); }

static KEEP void await_byte(int descriptor) {
  char byte;
  CHECK(read(descriptor, &byte, 1) == 1);
}

static KEEP void compete(void) {
  for (const long start = used_ms(); used_ms() < start + 30;) {
    for (volatile int i = 0; i < 100000; i++) {
    }
  }
}

int main(int argc, char** argv) {
  if (argc > 1) {
    dprintf(STDOUT_FILENO, "reader %d\n", getpid());
    await_byte(open(argv[1], O_RDWR));
    return 0;
  }
  pthread_t thread;
  nap();
  CHECK(pipe(ends) == 0 && pthread_create(&thread, NULL, writer, NULL) == 0);
  await_byte(ends[0]);
  pthread_join(thread, NULL);

  cpu_set_t here;
  CPU_ZERO(&here);
  CPU_SET(sched_getcpu(), &here);
  CHECK(sched_setaffinity(0, sizeof here, &here) == 0);
  CHECK(pthread_create(&thread, NULL, hog, NULL) == 0);
  compete();
  done = 1;
  return pthread_join(thread, NULL);
}
