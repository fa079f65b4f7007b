// Compares the anatomy of a slow call with a typical one, and names what holds the excess.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "analyze/anatomy.h"
#include "analyze/known_calls.h"

namespace sonde::analyze {

enum class Kind : uint8_t {
  kOwnCode,
  kRarePath,
  kMoreCalls,
  kLockWait,
  kInputOutput,
  kSleep,
  kBlocked,  // In a call of none of those kinds.
  kLateWakeUp,
  kPageFaults,
  kPreemption,
  kInterrupts,
  kTracer,
  kCounted,  // No excess: where the events of a count() budget happened.
};

// The thread that ended a wait, or the task that took the CPU.
struct Party {
  std::optional<int64_t> tid;
  std::string name;
  const trace::ThreadEvents* thread = nullptr;  // If it was traced. The stacks need that.
  std::vector<CalleeId> woke_from;              // Its stack at the wake-up, outermost first.
  std::vector<CalleeId> was_in;                 // The deepest stack that held most of the wait.
  bool waited_for_cpu = false;                  // It spent most of the wait ready to run.
  bool only_first = false;  // It took the CPU, but other tasks had it for most of the time.
};

struct Cause {
  Kind kind = Kind::kOwnCode;
  // Below the function, outermost first. It is empty for the function's own code.
  std::vector<CalleeId> path;
  CalleeId event = kNoCallee;  // The page fault, interrupt or preemption at the end of that path.
  uint64_t excess = 0;
  uint64_t calls = 0;  // Of the event, or else of the path's last callee.
  uint64_t typical_calls = 0;
  uint64_t major_faults = 0;
  CalleeId rare = kNoCallee;  // The first on the path that a typical call does not make.
  uint64_t rare_calls = 0;
  std::string file;  // That the longest system call worked on.
  Episode off_cpu;   // The longest time blocked or preempted, if there was any.
  std::optional<Party> party;
  std::optional<uint64_t> wake_delay_ns;
};

class Baseline {
 public:
  // Takes the median of each path.
  Baseline(const Model& model, const Paths& paths, const std::vector<Anatomy>& typical,
           CalleeId function);

  // Largest first.
  [[nodiscard]] std::vector<Cause> causes(const Anatomy& slow) const;
  // Whether the call is hardly slower than a typical one. Its causes then divide all of its time.
  [[nodiscard]] bool is_like(const Anatomy& slow) const;

 private:
  class Comparison;
  struct Usual {
    uint64_t calls = 0;
    uint64_t self = 0;
    uint64_t wake_delay_ns = 0;
  };

  const Model& model_;
  const Paths& paths_;
  CalleeId function_;
  std::unordered_map<PathId, Usual> usual_;
  uint64_t total_ = 0;
  mutable std::unordered_map<CalleeId, Nature> natures_;
};

// The paths with the most calls of the callees in `counted`.
std::vector<Cause> places_of(const Paths& paths, const Anatomy& anatomy,
                             const std::vector<bool>& counted);

}  // namespace sonde::analyze
