// Programs that do one thing N times, and call work() once for each.
//   loops library N           calls the C library three times; has no work()
//   loops busy N THREADS      sorts 1,000 numbers, shared out among the threads
//   loops thread N            starts a thread and joins it
//   loops crowd N             starts a thread; all are alive at once
//   loops fork N              forks a child and waits for it
//   loops exec N              replaces itself
//   loops spawn N PROGRAM...  forks a child that becomes the program, and waits for it
//   loops paths N             takes a call path that it has not taken before
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define KEEP __attribute__((noipa))

enum { NUMBERS = 1000, STACK = 128 << 10 };

static long times, threads;
static pthread_barrier_t all_started;

static void require(int holds, const char* what) {
  if (holds) return;
  fprintf(stderr, "loops: %s failed\n", what);
  exit(1);
}

KEEP void work(void) { __asm__ volatile(""); }

KEEP unsigned next_random(unsigned* state) { return (*state = *state * 1664525 + 1013904223) >> 8; }

KEEP int is_less(unsigned a, unsigned b) { return a < b; }

KEEP void sift(unsigned* heap, int parent, int size) {
  const unsigned value = heap[parent];
  for (int child; (child = 2 * parent + 1) < size; parent = child) {
    if (child + 1 < size && is_less(heap[child], heap[child + 1])) child++;
    if (!is_less(value, heap[child])) break;
    heap[parent] = heap[child];
  }
  heap[parent] = value;
}

static void* sort_share(void* first) {
  for (long turn = (long)first; turn < times; turn += threads) {
    unsigned heap[NUMBERS], state = turn;
    for (int i = 0; i < NUMBERS; i++) heap[i] = next_random(&state);
    for (int i = NUMBERS / 2; i >= 0; i--) sift(heap, i, NUMBERS);
    for (int size = NUMBERS - 1; size > 0; size--) {
      const unsigned largest = heap[0];
      heap[0] = heap[size];
      heap[size] = largest;
      sift(heap, 0, size);
    }
    work();
  }
  return NULL;
}

static void* work_once(void* unused) {
  work();
  return unused;
}

static void* work_and_wait(void* unused) {
  work();
  pthread_barrier_wait(&all_started);
  return unused;
}

static void run_together(long count, void* (*body)(void*)) {
  pthread_t* all = calloc(count + 1, sizeof *all);
  pthread_attr_t small;
  pthread_attr_init(&small);
  pthread_attr_setstacksize(&small, STACK);
  for (long i = 0; i < count; i++) {
    require(all && pthread_create(&all[i], &small, body, (void*)i) == 0, "pthread_create");
  }
  for (long i = 0; i < count; i++) pthread_join(all[i], NULL);
  free(all);
}

static void run_child(char** command) {
  const pid_t child = fork();
  if (child == 0) {
    work();
    if (*command) require(execv(*command, command) == 0, "execv");
    _exit(0);
  }
  int status;
  require(child > 0 && waitpid(child, &status, 0) == child && status == 0, "a child");
}

// The paths are the nodes of a binary tree, numbered from 1 by levels. Each has a work() below it.
KEEP void left(long node);
KEEP void right(long node);

static inline __attribute__((always_inline)) void descend(long node) {
  if (2 * node <= times) left(2 * node);
  if (2 * node < times) right(2 * node + 1);
  work();
}

KEEP void left(long node) { descend(node); }
KEEP void right(long node) { descend(node); }

int main(int count, char** words) {
  require(count >= 3, "reading the arguments");
  const char* mode = words[1];
  times = atol(words[2]);
  if (strcmp(mode, "library") == 0) {
    unsigned seed = 1, sum = 0;
    for (long i = 0; i < times; i++) {
      const char* text = mode + rand_r(&seed) % 4;
      sum += strlen(text) + (strcmp(text, mode) > 0);
    }
    printf("%u\n", sum);
  } else if (strcmp(mode, "busy") == 0 && count == 4) {
    threads = atol(words[3]);
    run_together(threads, sort_share);
  } else if (strcmp(mode, "thread") == 0) {
    for (long i = 0; i < times; i++) run_together(1, work_once);
  } else if (strcmp(mode, "crowd") == 0) {
    pthread_barrier_init(&all_started, NULL, times);
    run_together(times, work_and_wait);
  } else if (strcmp(mode, "fork") == 0 || strcmp(mode, "spawn") == 0) {
    for (long i = 0; i < times; i++) run_child(words + 3);
  } else if (strcmp(mode, "exec") == 0) {
    if (times == 0) return 0;
    char rest[24];
    snprintf(rest, sizeof rest, "%ld", times - 1);
    work();
    require(execl(words[0], words[0], mode, rest, NULL) == 0, "execl");
  } else {
    require(strcmp(mode, "paths") == 0, "reading the arguments");
    if (times > 0) right(1);
  }
}
