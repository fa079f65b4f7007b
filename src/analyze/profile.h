// Where the time went: a row for each callee. Times are in ticks.
#pragma once

#include <array>
#include <functional>
#include <optional>
#include <vector>

#include "analyze/distribution.h"
#include "analyze/scope.h"
#include "calls/starts.h"

namespace sonde::analyze {

using LayerTicks = std::array<uint64_t, kLayers.size()>;

// A parent or a child of a row.
struct Relative {
  CalleeId callee = kNoCallee;
  uint64_t calls = 0;
  // Not in a row's parents:
  uint64_t ticks = 0;  // The part of the row's total that is due to it.
  uint64_t untimed_calls = 0;
};

struct CallSite : Relative {
  SiteId site = 0;
};

// What is known only of the rows that are asked about. Each of the first three adds up to the
// row's total; the children do so with its self time.
struct Focus {
  std::vector<CallSite> call_sites;  // With kNoCallee for calls at the bottom of a stack.
  std::vector<Relative> children;    // Longest first.
  LayerTicks layers{};
  std::vector<HistogramBin> histogram;
  std::optional<calls::Rhythm> rhythm;
};

struct Row {
  CalleeId callee = kNoCallee;
  uint64_t calls = 0;
  uint64_t untimed_calls = 0;  // Their own time is in their callers' self time.
  uint64_t total = 0;          // Counts each moment once, also in a recursion.
  uint64_t self = 0;
  std::optional<Distribution> distribution;
  std::vector<Relative> parents;  // Most calls first.
  std::optional<Focus> focus;
  uint64_t threads = 0;  // That its times are summed over.
  // Of a user function: its self time, and that of the other layers' calls below it for which it is
  // the nearest user function. So each moment is the cost of at most one. Preemption, and a wait
  // for an OpenMP team, is that of none.
  uint64_t cost = 0;
  std::vector<Relative> cost_parts;  // Longest first.
};

// Of one group of threads. Its sums cover all rows, also those that the filters leave out.
struct Profile {
  calls::Threads threads;
  calls::ThreadTimes times;
  LayerTicks layers{};
  uint64_t calls = 0;
  std::vector<Row> rows;  // By layer, and then longest self time first.
};

struct Caller : Relative {
  std::string source;  // Of the call, if known.
};

// The call sites, merged where they share a caller and a line. Longest first.
std::vector<Caller> callers_by_line(const Model& model, const Focus& focus);

// Sorts and filters the rows that a profiler gave.
Profile profile_of(const Scope& scope, const calls::Threads& threads,
                   const calls::ThreadTimes& times, std::vector<Row> rows);

// Hands over one profile for each group. With a function, only for those groups in which it ran.
void make_profiles(const Scope& scope, const std::function<void(const Profile&)>& use);

}  // namespace sonde::analyze
