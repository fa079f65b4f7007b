// What it takes to tell change from noise, and a profile lacks: each call's own time, and its whole
// time without the interrupts and preemptions that fell into it. Times are in nanoseconds, and
// hold the probes: those drift with the machine, and what is left without them would drift far
// more.
#pragma once

#include <vector>

#include "analyze/diff_match.h"
#include "analyze/profile.h"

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
  double interference = 0;  // In all calls, and left out of `whole`.
  bool estimated = false;   // From a profile, whose times hold interference but no probes.
  // Asleep: in all calls, and the most in one.
  double waited = 0;
  double longest_wait = 0;
  double kernel_share = 0;      // Of `whole`, in which the kernel worked.
  double children = 0;          // The mean number of calls that a call makes,
  double inside = 0;            // and of all calls and events inside it.
  uint64_t most_inside = 0;     // The most inside one call,
  uint64_t slowest_inside = 0;  // and those inside the slowest.
};

// By match. One that the other trace could not see has none: its time is its caller's.
std::vector<Samples> take_samples(const Scope& scope, const Matching& matching, Side side);
// The little that a profile tells of the same.
std::vector<Samples> estimate_samples(const Model& model, const std::vector<Row>& rows,
                                      const Matching& matching, Side side);

}  // namespace sonde::analyze
