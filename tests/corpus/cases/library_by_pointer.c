// Checks calls into libc through pointers: each counts once, and libc's own calls do not count.
// builds: default
// also: musl-O2
// flags: -fno-builtin
// calls: library unsetenv 7
// calls: library free >=5
// calls: library malloc 5
// calls: library strcmp 6
// calls: library dlsym 3
// edge: from_table unsetenv 4
// edge: by_name unsetenv 3
// edge: release free 5
// edge: compare strcmp 6
#include "case.h"

#include <dlfcn.h>
#include <locale.h>
#include <stdlib.h>
#include <string.h>

struct Methods {
  int (*forget)(const char*);
  void* (*find)(void*, const char*);
};
volatile struct Methods methods = {unsetenv, dlsym};
void (*volatile dispose)(void*);
int (*volatile order)(const char*, const char*);

KEEP unsigned from_table(const char* text) { return mix(methods.forget(text)); }
KEEP unsigned by_name(const char* text) { return mix(unsetenv(text)); }
KEEP void release(void* block) { dispose(block); }
KEEP unsigned compare(const char* text) { return mix(!order(text, "b") + !strcmp(text, "c")); }

int main(void) {
  dispose = free;
  order = strcmp;
  for (int i = 0; i < 4; i++) printf("%u\n", from_table("12"));
  for (int i = 0; i < 3; i++) printf("%u\n", by_name("34"));
  for (int i = 0; i < 5; i++) release(malloc(8));
  char words[3][2] = {"c", "a", "b"};
  for (int i = 0; i < 3; i++) printf("%u\n", compare(words[i]));
  for (int i = 0; i < 2; i++) CHECK(methods.find(RTLD_NEXT, "puts") != NULL);
  CHECK(dlsym(RTLD_DEFAULT, "free") == (void*)dispose);
  CHECK(getenv("12") == NULL && setlocale(LC_ALL, "C") != NULL);  // That uses strcmp.
}
