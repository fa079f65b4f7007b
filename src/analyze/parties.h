// Who ended a wait or took the CPU, and what they were doing meanwhile.
#pragma once

#include <span>
#include <vector>

#include "analyze/causes.h"

namespace sonde::analyze {

struct Wait {
  const trace::ThreadEvents* thread = nullptr;
  Cause* cause = nullptr;  // Its party and wake-up delay are filled in, where they can be known.
};

// Looks in all threads, whatever the scope's filters.
void find_parties(const Scope& scope, std::span<const Wait> waits);

// A question about one thread, and its answer.
struct Activity {
  const trace::ThreadEvents* thread = nullptr;
  calls::Window span;
  std::vector<CalleeId> mostly;     // The deepest stack that held over half of the span.
  std::vector<CalleeId> woke_from;  // The stack of a wake-up at the span's end.
  bool off_cpu = false;             // For over half of the span, at a stretch.
  bool ready = false;               // Likewise, and for want of a CPU.
};

void find_activities(const Scope& scope, std::span<Activity> activities);

}  // namespace sonde::analyze
