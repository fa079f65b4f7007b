// long_run steps N      N steps, of which every 500th is slow, in two threads that take turns
// long_run threads N    N short threads, one after the other
// long_run paths N      every path of N levels through two functions
#include "program.h"

#include <pthread.h>
#include <string.h>

static volatile long sink;

KEEP void leaf(void) { sink++; }
KEEP void detour(void) { usleep(60000); }

KEEP void nest(int depth) {
  if (depth > 0) nest(depth - 1);
  leaf();
}

KEEP void step(long number) {
  for (int i = 0; i < 100; i++) nest(i % 4);
  if (number % 500 == 0) detour();
}

KEEP void* steps(void* from) {
  for (long number = (long)from; number < (long)from + 250; number++) {
    step(number);
    usleep(100);
  }
  return NULL;
}

KEEP void* brief(void* unused) {
  leaf();
  return unused;
}

KEEP void right(int depth);
KEEP void left(int depth) {
  if (depth > 0) left(depth - 1), right(depth - 1);
  sink++;
}
KEEP void right(int depth) {
  if (depth > 0) left(depth - 1), right(depth - 1);
  sink--;
}

static void run_thread(void* (*work)(void*), long argument) {
  pthread_t thread;
  CHECK(pthread_create(&thread, NULL, work, (void*)argument) == 0);
  CHECK(pthread_join(thread, NULL) == 0);
}

int main(int argc, char** argv) {
  CHECK(argc == 3);
  const long count = atol(argv[2]);
  if (strcmp(argv[1], "paths") == 0) left((int)count);
  for (long i = 0; strcmp(argv[1], "threads") == 0 && i < count; i++) run_thread(brief, 0);
  for (long from = 1; strcmp(argv[1], "steps") == 0 && from <= count; from += 500) {
    run_thread(steps, from);
    steps((void*)(from + 250));
  }
  usleep(30000);
}
