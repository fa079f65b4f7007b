// Answers each line typed at the terminal. With an argument, it catches Ctrl-C.
#include "program.h"

#include <signal.h>

KEEP void on_interrupt(int number) { dprintf(STDOUT_FILENO, "interrupted by %d\n", number); }

KEEP void answer(const char* line) { printf("heard %s", line); }

int main(int argc, char** argv) {
  (void)argv;
  if (argc > 1) signal(SIGINT, on_interrupt);
  CHECK(isatty(STDOUT_FILENO) && tcgetpgrp(STDIN_FILENO) == getpgrp());
  puts("in the foreground");
  char line[100];
  while (fgets(line, sizeof line, stdin)) answer(line);
}
