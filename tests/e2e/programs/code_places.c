// Makes a call, and then prints where its code is: the function, and each anonymous mapping of code.
#include <stdio.h>
#include <string.h>

__attribute__((noipa)) int patched(int x) { return 3 * x + 1; }

int main(void) {
  patched(1);
  printf("%lx\n", (unsigned long)patched & ~1ul);
  FILE* maps = fopen("/proc/self/maps", "r");
  char line[512];
  while (maps != NULL && fgets(line, sizeof line, maps) != NULL) {
    if (strstr(line, " r-xp ") != NULL && strpbrk(line, "/[") == NULL) {
      printf("%.*s\n", (int)strcspn(line, "-"), line);
    }
  }
}
