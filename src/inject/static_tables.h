// Shows the tracer's code to the unwinder of a static program that has no names.
//
// Such a program has no dl_iterate_phdr that could be found and wrapped. But whichever unwinder it
// has takes the program's headers from the auxiliary vector. So that is pointed at a copy, which
// also loads the tracer's code, and whose .eh_frame_hdr is the merger of all. Its entries are
// distances of 32 bits, so the agent and its stubs get a *window* of addresses near the program. It
// lies above, since LLVM's unwinder looks for nothing below a program's bias.
#pragma once

#include <optional>
#include <span>

#include "inject/agent_image.h"
#include "inject/apply.h"

namespace sonde::inject {

class StaticTables {
 public:
  // For a process that is stopped at its exec. Throws if there is no room.
  StaticTables(pid_t pid, const Memory& memory, const Placement& program, const AgentImage& agent);

  // Where each must be mapped. Only the last is not mapped all at once.
  [[nodiscard]] RunAddress agent() const { return window_.begin; }
  [[nodiscard]] std::optional<RunRange> area() const { return area_; }
  [[nodiscard]] RunRange tables() const { return tables_; }
  [[nodiscard]] RunRange stubs() const { return {tables_.end, window_.end}; }

  struct Code {
    RunRange range;
    RunAddress unwind_index;
  };
  // Before the program's first instruction.
  void install(const Memory& memory, std::span<const Code> tracer);
  // A batch begins with its .eh_frame_hdr, and lies above the one before.
  void add_stubs(const Memory& memory, RunAddress batch);

 private:
  Machine machine_;
  uint64_t bias_;
  RunAddress headers_slot_;  // The values of AT_PHDR and AT_PHNUM.
  RunAddress count_slot_;
  RunAddress own_index_;  // The program's .eh_frame_hdr, or 0.
  RunRange window_;
  RunRange tables_;
  std::optional<RunRange> area_;
  RunRange spare_entries_;
};

}  // namespace sonde::inject
