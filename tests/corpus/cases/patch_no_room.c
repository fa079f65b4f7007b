// Checks a library with no free address within a branch's reach: it must at least run.
// builds: gcc-O2
// flags: -Wl,-z,max-page-size=4096,-z,separate-code
// library: libplugin.so
// calls: user callback 1
// under: use_plugin user callback 1
#include "case.h"

#ifdef LIBRARY

unsigned plugin_run(unsigned (*visit)(unsigned)) { return mix(visit(1)); }

#else

#include <dlfcn.h>
#include <sys/mman.h>

// 32-bit ARM's branches reach 32 MB. Those of i386 reach everywhere.
static const size_t REACH = sizeof(long) == 8 ? 3ul << 30 : 48 << 20, PAGE = 4096;

KEEP unsigned callback(unsigned x) { return mix(x); }

static char* reserve(size_t size) {
  char* start = mmap(NULL, size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  NEED(start != MAP_FAILED, "more address space");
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
