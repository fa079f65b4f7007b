// Checks a library with no free address within a branch's reach: it must at least run.
// builds: gcc-O2
// library: libplugin.so
// calls: user callback 1
// under: use_plugin user callback 1
#include "case.h"

#ifdef LIBRARY

unsigned plugin_run(unsigned (*visit)(unsigned)) { return mix(visit(1)); }

#else

#include <dlfcn.h>
#include <sys/mman.h>

static const size_t REACH = 3ul << 30, PAGE = 4096;

KEEP unsigned callback(unsigned x) { return mix(x); }

static char* reserve(size_t size) {
  char* start = mmap(NULL, size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  NEED(start != MAP_FAILED, "6 GB of address space");
  return start;
}

KEEP unsigned use_plugin(void) {
  void* plugin = dlopen("libplugin.so", RTLD_NOW);
  CHECK(plugin != NULL);
  unsigned (*run)(unsigned (*)(unsigned)) = dlsym(plugin, "plugin_run");
  return mix(run(callback));
}

int main(void) {
  char* desert = reserve(2 * REACH);
  // The kernel hands out the highest gap first, so fill those above.
  for (size_t size = REACH; size >= PAGE; size /= 2)
    while (reserve(size) > desert) continue;
  CHECK(munmap(desert + REACH, 5 * PAGE) == 0);  // What the library takes.
  printf("%u\n", use_plugin());
}

#endif
