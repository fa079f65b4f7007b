// The vDSO makes real system calls for the clocks that it cannot read, so it is planned like any
// other module.
#pragma once

#include <sys/types.h>

#include "capture/planner.h"
#include "inject/procfs.h"

namespace sonde::capture {

inline bool is_vdso(const inject::MemoryArea& area) { return area.path == "[vdso]"; }

// A copy of it, from a process in which it has no patches yet.
ModuleFile vdso_file(pid_t pid, const inject::MemoryArea& area, trace::ModuleId program);

}  // namespace sonde::capture
