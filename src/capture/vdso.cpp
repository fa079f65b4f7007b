#include "capture/vdso.h"

#include <sys/mman.h>
#include <sys/stat.h>

#include "base/error.h"

namespace sonde::capture {

ModuleFile vdso_file(pid_t pid, const inject::MemoryArea& area, trace::ModuleId program) {
  Descriptor file(memfd_create("vdso", MFD_CLOEXEC));
  if (!file) fail_errno("cannot copy its vDSO");
  write_all(file.get(),
            inject::Memory(pid).read_array<uint8_t>(area.range.begin,
                                                    static_cast<size_t>(area.range.size())),
            "a copy of its vDSO");
  const timespec times[2] = {};  // A host then finds a board's in its cache.
  futimens(file.get(), times);
  return {ModuleFile::Role::kLoader, area.path, std::move(file), program};
}

}  // namespace sonde::capture
