// Where the time went: a row for each callee. Times are in ticks.
#pragma once

#include <array>
#include <functional>
#include <optional>
#include <vector>

#include "analyze/scope.h"

namespace sonde::analyze {

using LayerTicks = std::array<uint64_t, kLayers.size()>;

// Of the calls whose whole length is known.
struct Distribution {
  uint64_t mean = 0;
  uint64_t min = 0;
  uint64_t p50 = 0;
  uint64_t p99 = 0;
  uint64_t max = 0;
};

// A parent or a child of a row.
struct Relative {
  CalleeId callee = kNoCallee;
  uint64_t calls = 0;
  // Only in a Focus:
  uint64_t ticks = 0;  // The part of the row's total that is due to it.
  uint64_t untimed_calls = 0;
};

struct CallSite : Relative {
  SiteId site = 0;
};

// What is known only of the rows that --function names. Each of the three adds up to the row's
// total; the children do so with its self time.
struct Focus {
  std::vector<CallSite> call_sites;  // With kNoCallee for calls at the bottom of a stack.
  std::vector<Relative> children;    // Longest first.
  LayerTicks layers{};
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

// Hands over one profile for each group. With a function, only for those groups in which it ran.
void make_profiles(const Scope& scope, const std::function<void(const Profile&)>& use);

}  // namespace sonde::analyze
