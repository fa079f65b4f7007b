// What it takes to tell change from noise, and a profile lacks: each call's own time, and its whole
// time without the interrupts and preemptions that fell into it. Times are in nanoseconds.
#pragma once

#include <vector>

#include "analyze/diff_match.h"
#include "analyze/scope.h"

namespace sonde::analyze {

struct Spread {
  uint64_t count = 0;
  double mean = 0;
  // The mean of the quickest three quarters. Noise only adds time, so these have the least of it,
  // and unlike a median it does not jump when there are two kinds of call.
  double typical = 0;
  double error = 0;  // Of `typical`.
  double p99 = 0;
  double p999 = 0;
  double max = 0;
};

struct Samples {
  Spread own;
  Spread whole;
  double total = 0;  // Counts each moment once.
  // Off the CPU, for all that is known partly waiting for it: in all calls, and the most in one.
  double waited = 0;
  double longest_wait = 0;
  double children = 0;          // The mean number of calls that a call makes,
  double inside = 0;            // and of all calls and events inside it.
  uint64_t most_inside = 0;     // The most inside one call,
  uint64_t slowest_inside = 0;  // and those inside the slowest.
  // Of clones that another part of the same function called, which are no calls of their own.
  uint64_t inner_calls = 0;
  double gross_total = 0;  // As a profile would give it, were there no clones.
};

// By match. One that the other trace could not see has none: its time is its caller's.
std::vector<Samples> take_samples(const Scope& scope, const Matching& matching, Side side);

}  // namespace sonde::analyze
