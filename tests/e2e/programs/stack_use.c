// Prints how many bytes of stack some kinds of work take, the tracer's included.
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

#define KEEP __attribute__((noipa))
#define TIMES_10(x) x x x x x x x x x x

enum { PAINT = 0xa5, CALLS = 1000000 };

static unsigned char stack[1 << 16];
static unsigned char* top;
static volatile unsigned count;

KEEP static void leaf(void) { count++; }

KEEP static void fill_ring(void) {
  top = __builtin_frame_address(0);
  while (count < CALLS) leaf();
}

KEEP static void make_sites(void) {
  top = __builtin_frame_address(0);
  TIMES_10(TIMES_10(TIMES_10(TIMES_10(leaf();))))
}

KEEP static void call_kernel(void) {
  top = __builtin_frame_address(0);
  int file = open("/proc/self/exe", O_RDONLY);
  mmap(NULL, 4096, PROT_READ | PROT_EXEC, MAP_PRIVATE, file, 0);
  if (fork() == 0) _exit(0);
  wait(NULL);
}

static long measure(void (*work)(void)) {
  ucontext_t here, there;
  memset(stack, PAINT, sizeof stack);
  getcontext(&there);
  there.uc_stack = (stack_t){.ss_sp = stack, .ss_size = sizeof stack};
  there.uc_link = &here;
  makecontext(&there, work, 0);
  swapcontext(&here, &there);
  unsigned char* deepest = stack;
  while (*deepest == PAINT) deepest++;
  return top - deepest;
}

int main(void) {
  printf("%ld\n", measure(make_sites));
  printf("%ld\n", measure(call_kernel));
  fflush(stdout);
  if (fork() ==
      0) {  // A child starts with a small ring, and asks for a larger one when it is full.
    count = CALLS - 1;
    measure(fill_ring);  // Makes its sites.
    count = 0;
    printf("%ld\n", measure(fill_ring));
  }
  wait(NULL);
}
