// The perf events that make up each layer.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "kernel/event.h"
#include "kernel/tracefs.h"

namespace sonde::kernel {

// Of a switch's prev_state. The bit that marks a preemption has moved, but is always above these.
inline constexpr uint64_t kSleepingStates = 0xff;

struct Source {
  const char* tracepoint = nullptr;  // GROUP:NAME; null for a software event.
  Kind kind = Kind::kPoint;
  const char* name = nullptr;
  Family family = Family::kVector;
  std::array<const char*, 2> field_names = {};  // The decoder knows what each kind needs.
  uint64_t config = 0;                          // The software event, or the tracepoint's id.

  std::string filter = {};  // Only saves work: the kernel may refuse it.

  // For one that is opened while its thread runs. Before that time, not every CPU had it.
  uint32_t listener = 0;
  uint64_t since_ns = 0;

  // Of one that threads inherit at first, and that may later be watched on whole CPUs instead; see
  // widening.h.
  Reach reach = Reach::kAlwaysInherited;

  // Set by resolve().
  std::array<Field, 2> fields = {};
  Field flags;
  Field global_tid;
  Field mode;                         // Of a high-resolution timer, since Linux 4.16.
  Field state;                        // Of the task that a switch leaves.
  std::optional<Tracepoint> printed;  // Only if the user asked for it.

  // False if this kernel has no such tracepoint.
  bool resolve(Tracefs& tracefs);
  [[nodiscard]] bool wants_registers() const {
    return kind == Kind::kSyscallEnter || kind == Kind::kFaultBegin;
  }
};

// Sources that make sense only together.
struct Feature {
  const char* what;  // For the user, if it is missing. Null if a kernel may well lack it.
  std::vector<Source> sources;
  std::vector<Source> fallback = {};  // For a kernel that lacks one of `sources`.
};

Feature syscall_feature();
Feature clone_feature();
Feature fault_feature();
std::vector<Feature> kernel_tracepoint_features();
// Watched on whole CPUs, to name the other party of a wait (see parties.h).
Feature overheard_feature();

}  // namespace sonde::kernel
