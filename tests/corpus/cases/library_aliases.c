// Checks that imports which share a body keep their names, and that a symbol keeps its version.
// builds: gcc-O2 gcc-O2-noplt-now clang-O2
// flags: -fno-builtin
// calls: library memcpy 10
// calls: library memmove 20
// calls: library strchr 10
// calls: library index 20
// calls: library realpath 2
#include "case.h"

#include <string.h>

// The old version refuses to allocate its result. ARM's C library is too young to have it.
char* old_realpath(const char*, char*);
#if defined(__x86_64__)
__asm__(".symver old_realpath, realpath@GLIBC_2.2.5");
#elif defined(__i386__)
__asm__(".symver old_realpath, realpath@GLIBC_2.0");
#else
#define old_realpath realpath
#endif

int main(void) {
  char text[16] = "";
  for (int i = 0; i < 10; i++) {
    memcpy(text, "abcdefgh", 8);
    memmove(text + 1, text, i);
    memmove(text, text + 2, i);
    printf("%d %d %d\n", !strchr(text, 'a'), !index(text, 'b'), !index(text, 'h'));
  }
  printf("%d %d\n", !realpath("/", NULL), !old_realpath("/", NULL));
}
