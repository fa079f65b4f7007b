// Judges budgets on a trace.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "analyze/blind_spots.h"
#include "analyze/budget.h"
#include "analyze/slow_calls.h"

namespace sonde::analyze {

// The last that any budget has is the verdict on all.
enum class Verdict : uint8_t { kHolds, kUnjudged, kBroken };

// A start that came too long or too soon after the one before.
struct Beat {
  SlowCall call;                 // It spans the interval, and has the later call's number.
  std::vector<CalleeId> was_in;  // For most of a long one.
};

struct Judgement {
  Budget budget;
  Verdict verdict = Verdict::kUnjudged;
  std::optional<uint64_t> value;  // Nanoseconds, or a count. A percentile is within 1%.
  uint64_t calls = 0;
  uint64_t period_ns = 0;            // For jitter.
  std::vector<std::string> doubts;   // Why it could not be judged, or may be worse than it shows.
  std::vector<std::string> remarks;  // On what the verdict covers.
  std::optional<uint64_t> offending_calls;  // Also those that are not listed.
  std::vector<SlowCall> offenders;          // Worst first.
  std::vector<Beat> beats;
};

// The scope must be raw. `most_offenders` is for each budget.
std::vector<Judgement> judge(const Scope& scope, const std::vector<Budget>& budgets,
                             size_t most_offenders);

Verdict verdict_on_all(const std::vector<Judgement>& judgements);

}  // namespace sonde::analyze
