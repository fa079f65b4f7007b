// Checks dlopen, which searches its caller's run path, called directly and by a tail call.
// builds: gcc-O2 clang-O2 gcc-O2-noplt-now
// library: libnearby.so
// calls: library dlopen 2
// edge: open_by_call dlopen 1
// edge: open_by_jump dlopen 1
#include "case.h"

#ifdef LIBRARY

int nearby = 42;

#else

#include <dlfcn.h>

KEEP void* open_by_jump(const char* name) { return dlopen(name, RTLD_NOW); }

KEEP void* open_by_call(const char* name) {
  void* library = dlopen(name, RTLD_NOW);
  barrier();
  return library;
}

KEEP void use(void* library) {
  CHECK(library != NULL);
  printf("%d\n", *(int*)dlsym(library, "nearby"));
  CHECK(dlclose(library) == 0);
}

int main(void) {
  use(open_by_call("libnearby.so"));
  use(open_by_jump("libnearby.so"));
}

#endif
