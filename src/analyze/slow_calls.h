// Explains chosen calls of one function. Both `why` and `check` end here.
#pragma once

#include <vector>

#include "analyze/causes.h"

namespace sonde::analyze {

struct SlowCall : Call {
  uint64_t number = 0;        // As `flow --call` takes it; 0 if unknown.
  bool like_typical = false;  // Then its causes divide all of its time, and not an excess.
  std::vector<Cause> causes;  // Largest first.
};

struct Subject {
  const Scope& scope;  // Its function gives the calls their numbers.
  const Tally& tally;
  std::vector<bool> callees;  // Those that were tallied.
};

std::vector<bool> targets_of(const Scope& scope);

// With their numbers, but no causes.
std::vector<SlowCall> number_calls(const Subject& subject, std::span<const Call> calls);

// Leaves out a call that lies inside an earlier one.
std::vector<SlowCall> explain_calls(const Subject& subject, std::vector<Call> calls,
                                    std::span<const Call> typical);

// The slow calls of one function, among those of many.
struct Inquiry {
  CalleeId callee = kNoCallee;
  std::vector<Call> calls;
  std::vector<Call> typical;
};

// Like explain_calls() for each, with no chunk played twice. The calls get no numbers.
std::vector<std::vector<SlowCall>> explain_together(const Scope& scope,
                                                    std::span<const Inquiry> inquiries);

// Gives them, as causes, the places where they called the callees in `counted`.
std::vector<SlowCall> locate_counted(const Subject& subject, std::span<const Call> calls,
                                     const std::vector<bool>& counted);

}  // namespace sonde::analyze
