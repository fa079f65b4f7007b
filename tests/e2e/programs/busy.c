// usage: busy CALLS [BEFORE [AFTER]]
// Makes that many calls. Before and after them, it waits until the named files exist.
#include "program.h"

KEEP unsigned leaf(unsigned x) {
  __asm__ volatile("");
  return x * 69069 + 1;
}

KEEP unsigned hot_loop(long calls) {
  unsigned x = 0;
  while (calls-- > 0) x = leaf(x);
  return x;
}

int main(int argc, char** argv) {
  CHECK(argc > 1);
  long calls = atol(argv[1]);
  if (argc > 2 && *argv[2]) await_file(argv[2]);
  dprintf(STDOUT_FILENO, "done %u\n", hot_loop(calls));
  if (argc > 3) await_file(argv[3]);
}
