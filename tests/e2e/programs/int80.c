// On x86-64: calls getppid by both conventions.
#include "program.h"

static KEEP long narrow_call(void) {
  long result = 64;  // That is semget in the other table.
  asm volatile("int $0x80" : "+a"(result) : : "r8", "r9", "r10", "r11");
  return result;
}

int main(void) {
  for (int i = 0; i < 10; i++) CHECK(narrow_call() == getppid());
}
