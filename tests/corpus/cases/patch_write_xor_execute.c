// Checks a process that may not make written memory executable, across dlopen and exec.
// builds: gcc-O2
// library: libplugin.so
// calls: user main 2
// calls: library plugin_run 2
// edge: plugin_run callback 2
#include "case.h"

#ifdef LIBRARY

unsigned plugin_run(unsigned (*visit)(unsigned)) { return mix(visit(1)); }

#else

#include <dlfcn.h>
#include <sys/prctl.h>

enum { SET_MDWE = 65, REFUSE_EXEC_GAIN = 1 };

KEEP unsigned callback(unsigned x) { return mix(x); }

int main(int argc, char** argv) {
  NEED(prctl(SET_MDWE, REFUSE_EXEC_GAIN, 0L, 0L, 0L) == 0, "PR_SET_MDWE, from Linux 6.3");
  void* plugin = dlopen("libplugin.so", RTLD_NOW);
  CHECK(plugin != NULL);
  unsigned (*run)(unsigned (*)(unsigned)) = dlsym(plugin, "plugin_run");
  dprintf(STDOUT_FILENO, "%u\n", run(callback));
  if (argc == 1) CHECK(execl(argv[0], argv[0], "again", (char*)NULL) == 0);
}

#endif
