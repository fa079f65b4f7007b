#include <algorithm>

#include "patch/planner.h"

namespace sonde::patch {

SyscallProbes lifecycle_probes(std::optional<std::string_view> name) {
  static constexpr std::string_view kOnlyBefore[] = {"exit",          "munmap",     "mprotect",
                                                     "pkey_mprotect", "arch_prctl", "set_tls"};
  static constexpr std::string_view kBoth[] = {
      "clone",   "clone3", "fork",    "vfork",    "execve",         "execveat",
      "mmap",    "mmap2",  "madvise", "mlockall", "open",           "openat",
      "openat2", "creat",  "seccomp", "prctl",    "set_thread_area"};
  if (!name || std::ranges::count(kBoth, *name) != 0) return SyscallProbes::kBeforeAndAfter;
  return std::ranges::count(kOnlyBefore, *name) != 0 ? SyscallProbes::kBefore
                                                     : SyscallProbes::kNone;
}

SyscallProbes recording_probes(std::optional<std::string_view> name) {
  return name == "exit" || name == "exit_group" ? SyscallProbes::kBefore
                                                : SyscallProbes::kBeforeAndAfter;
}

}  // namespace sonde::patch
