// Has each kind of edge, and paths that run only if there is an argument.
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

// Unlike that of program.h, this allows tail calls.
#ifdef __clang__
#define KEEP __attribute__((noinline))
#else
#define KEEP __attribute__((noipa))
#endif

static volatile int noise;

KEEP int leaf(int x) { return x + noise; }
KEEP int jumper(int x) { return leaf(x + 1); }
KEEP int pure(int x) { return leaf(x) * leaf(x + 1); }

KEEP void on_error(void) {
  void* volatile block = malloc(16);
  free(block);
  noise++;
}

static inline __attribute__((always_inline)) int folded(int x) { return leaf(x) + 2; }

KEEP int step(int x) {
  if (x < 0) on_error();
  return folded(x) + 1;
}

KEEP int careful(void) { return step(1) + 1; }
KEEP int careless(void) { return step(-1) + 1; }

int odd(int n);
KEEP int even(int n) { return n == 0 ? 1 : odd(n - 1) + noise; }
KEEP int odd(int n) { return n == 0 ? 0 : even(n - 1) + noise; }

KEEP int by_table(int x) {
  switch (x) {
    case 0:
      return noise;
    case 1:
      return noise * 3;
    case 2:
      return noise ^ 9;
    case 3:
      return noise << 4;
    case 4:
      return noise / 7;
    case 5:
      return leaf(x);
    default:
      return 0;
  }
}

KEEP int first(int x) { return x + noise + 1; }
KEEP int second(int x) { return x + noise + 2; }
int (*volatile handlers[])(int) = {first, second};
KEEP int dispatch(int x) { return handlers[x](x) + 1; }

KEEP int compare(const void* a, const void* b) { return *(const int*)a - *(const int*)b; }

KEEP int speak(void) { return (int)write(1, "\n", 1) + 1; }
KEEP long ask(void) { return syscall(SYS_getppid) + 1; }

int main(int argc, char** argv) {
  (void)argv;
  int values[] = {2, 1};
  qsort(values, 2, sizeof(int), compare);
  for (int i = 0; i < 3 + noise; i++) jumper(i);
  if (argc > 1) careless();
  return careful() + pure(1) + even(4) + by_table(argc) + dispatch(0) + speak() + ask() == 0;
}
