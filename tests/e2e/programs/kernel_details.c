// System calls and faults whose arguments and results depend on the width of the CPU.
#include "program.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <time.h>

KEEP void act(void) {
  // Where a 32-bit address has its top bit set, and so is negative in a long.
  char* page = mmap((void*)0x90000000, 12345, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  page[0] = 1;
  open("/no/such/file", O_RDONLY);
  close(socket(AF_UNIX, SOCK_STREAM, 0));
  nanosleep(&(struct timespec){.tv_nsec = 200000000}, NULL);
  printf("%lu\n", (unsigned long)page);
}

int main(void) {
  act();
  fflush(stdout);
}
