// Puts a plan into a process.
#pragma once

#include <optional>
#include <span>

#include "abi/mailbox.h"
#include "abi/plan.h"
#include "inject/procfs.h"

namespace sonde::inject {

// A plan's module, where one process has it.
struct Placement {
  const abi::Plan* plan = nullptr;
  uint64_t bias = 0;

  bool operator==(const Placement&) const = default;
  [[nodiscard]] RunRange at_run_time(abi::Span span) const {
    return {{span.begin + bias}, {span.end + bias}};
  }
  [[nodiscard]] RunRange whole() const;
};

struct CodeSegment {
  Placement module;
  RunRange range;
};

// The executable segment that starts with a mapping of the file from `offset`, if there is one.
std::optional<CodeSegment> segment_mapped_at(const abi::Plan& plan, RunAddress address,
                                             FileOffset offset);

// Unused executable bytes: the rest of the segment's last page.
RunRange slack_after(const CodeSegment& segment);

// Free addresses for the thunks, within reach of the module and out of the way of heap and stack.
RunRange find_room(const Placement& module, std::span<const MemoryArea> areas);

// What the area holds if it is at that address.
std::vector<uint8_t> thunks_at(const Placement& module, RunAddress area,
                               const abi::ImageHead& agent, RunAddress agent_address);

// Touches only the pages that have a patch, so that loading the others still faults as it would.
void write_patches(const Memory& memory, const CodeSegment& segment, RunAddress area);

}  // namespace sonde::inject
