// Makes more system calls than the kernel's buffers hold, in one function call, and then a few.
#include "program.h"

#include <sys/syscall.h>

KEEP void flood(void) {
  for (int i = 0; i < 1000000; i++) {
    long number = SYS_getppid;
    __asm__ volatile("syscall" : "+a"(number) : : "rcx", "r11");
  }
}

KEEP void afterwards(void) {
  for (int i = 0; i < 10; i++) getuid();
}

int main(void) {
  await_file("flood");
  flood();
  dprintf(STDOUT_FILENO, "flooded\n");
  await_file("calm");
  afterwards();
}
