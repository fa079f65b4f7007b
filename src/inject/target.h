// Whether a running process can be attached to, and if not, why and what would help. Each Error
// here speaks of the process as "it".
#pragma once

#include <sys/types.h>

#include <optional>
#include <string>

#include "base/file.h"
#include "base/machine.h"
#include "inject/hold.h"
#include "inject/procfs.h"

namespace sonde::inject {

class Target {
 public:
  // Takes the id of any of its threads. Joins its IPC namespace, so make it before any segment.
  explicit Target(pid_t id);

  [[nodiscard]] pid_t pid() const { return pid_; }
  [[nodiscard]] std::vector<std::string> command() const;
  [[nodiscard]] bool has_ended() const;
  // Once it has ended. Only its parent is sure to learn this.
  [[nodiscard]] std::optional<int> wait_status() const;

 private:
  pid_t pid_ = 0;
  Descriptor handle_;  // Since Linux 5.3.
};

// For a PTRACE_SEIZE that failed with `error`.
std::string why_refused(pid_t tid, int error);

// Throws unless the agent can run on each thread.
void check_threads(Hold& hold, bool uses_kernel_clock);

// The very file that the process has mapped, whatever has become of its path. Empty if it cannot be
// had.
Descriptor open_mapped(pid_t tid, const MemoryArea& area);

// Whether the process has changed any of that code, but for the `hooks`.
bool differs_from_file(pid_t tid, const MemoryArea& area, const Descriptor& file, RunRange code,
                       std::span<const RunRange> hooks);

}  // namespace sonde::inject
