// Checks that a library loaded where another was gets its own names for the same addresses.
// builds: gcc-O2
// library: libfirst.so libother.so
// calls: library first_step 30
// calls: library other_step 60
// calls: library plugin_run 6
// edge: plugin_run first_step 30
// edge: plugin_run other_step 60
#include "case.h"

#ifdef LIBRARY

#if LIBRARY == 1
#define STEP first_step
#else
#define STEP other_step
#endif

static KEEP unsigned STEP(unsigned x) { return mix(x + LIBRARY); }

unsigned plugin_run(unsigned count) {
  unsigned sum = 0;
  while (count-- > 0) sum = STEP(sum);
  return mix(sum);
}

#else

#include <dlfcn.h>

KEEP void use_plugin(const char* name, unsigned count) {
  void* plugin = dlopen(name, RTLD_NOW);
  CHECK(plugin != NULL);
  unsigned (*run)(unsigned) = dlsym(plugin, "plugin_run");
  printf("%u\n", run(count));
  CHECK(dlclose(plugin) == 0);
}

int main(void) {
  for (int i = 0; i < 3; i++) {
    use_plugin("libfirst.so", 10);
    use_plugin("libother.so", 20);
  }
}

#endif
