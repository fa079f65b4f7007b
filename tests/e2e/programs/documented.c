// usage: documented [serve]
// Stands for the programs in the docs' examples, and has the functions that they name.
#include "program.h"

#include <string.h>

static volatile int sink;

KEEP void parse_line(void) { sink = sink + 1; }
KEEP void mix(void) { sink = sink + 2; }
KEEP void put_pixel_rows(void) { CHECK(write(STDOUT_FILENO, "", 0) == 0); }

KEEP void parse(void) {
  void* volatile block = malloc(16);
  parse_line();
  free(block);
}

KEEP void control_step(int cycle) {
  if (cycle == 5001) usleep(20000);
  if (cycle < 0) exit(1);
}

int main(int argc, char** argv) {
  int serves = argc > 1 && strcmp(argv[1], "serve") == 0;
  for (int cycle = 1; cycle <= 6000 || serves; cycle++) {
    control_step(cycle);
    if (cycle % 500 != 0) continue;
    parse();
    mix();
    put_pixel_rows();
    if (serves) usleep(100000);
  }
}
