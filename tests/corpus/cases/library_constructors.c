// Checks a library's constructor and destructor, which run inside dlopen and dlclose.
// builds: gcc-O2
// library: libplugin.so
// calls: library set_up 2
// calls: library tear_down 2
// calls: library announce 4
// calls: library dlopen 2
// calls: library dlclose 2
// edge: set_up announce 2
// under: load library set_up 2
// under: dlclose library tear_down 2
#include "case.h"

#ifdef LIBRARY

static KEEP void announce(const char* what) { CHECK(puts(what) >= 0); }

static KEEP __attribute__((constructor)) void set_up(void) {
  announce("loaded");
  barrier();
}

static KEEP __attribute__((destructor)) void tear_down(void) {
  announce("unloaded");
  barrier();
}

#else

#include <dlfcn.h>

KEEP void* load(void) {
  void* plugin = dlopen("libplugin.so", RTLD_LAZY);
  CHECK(plugin != NULL);
  return plugin;
}

int main(void) {
  for (int i = 0; i < 2; i++) CHECK(dlclose(load()) == 0);
}

#endif
