// What a bounded recording holds in place of most of its events. Times are in ticks.
#pragma once

#include <algorithm>
#include <optional>
#include <string>
#include <vector>

#include "trace/records.h"

namespace sonde::trace {

// One --keep-slow.
struct SlowRule {
  std::string name;
  uint64_t limit_ns = 0;
  uint64_t slow = 0;      // Calls that took longer.
  uint64_t kept = 0;      // The slowest of them, apart from these:
  uint64_t too_long = 0;  // Those that had more events than the recorder can hold.
};

// Says that the trace is reduced, and how.
struct Reduction {
  std::vector<SlowRule> rules;
  uint64_t last_ns = 0;         // Of --last.
  uint64_t pooled_threads = 0;  // Their statistics are all under kThreadPool.
};

inline constexpr ThreadId kThreadPool = UINT32_MAX - 1;

struct SiteCount {
  SiteId site = 0;
  uint64_t calls = 0;
};

// A time in which all events of all threads were kept.
struct Stretch {
  Ticks begin;
  Ticks end;
  std::vector<SiteCount> skipped;  // The calls that began between the stretch before and this one.
};

struct ThreadTotals {
  ThreadId thread = 0;
  uint64_t wall = 0;
  uint64_t outside = 0;  // With no call open.
  uint64_t tracer = 0;   // Its pauses.
  uint64_t probes = 0;
};

struct CallTimes {
  uint64_t total = 0;
  uint64_t self = 0;
  uint64_t outermost = 0;  // The part of `total` that is not inside a call of the same function.
};

// The calls that one thread made at one site from one path. Several for the same path add up.
struct PathTotals {
  ThreadId thread = 0;
  // A context is a path of functions, and 0 is the bottom of a stack. Calls that found the table of
  // paths full have 0 as their `context`, and only `caller` says where they were.
  uint32_t parent = 0;
  uint32_t context = 0;
  std::optional<SiteId> caller;  // Some site of the function below.
  SiteId site = 0;
  uint64_t calls = 0;
  uint64_t untimed_calls = 0;
  CallTimes corrected;
  CallTimes probes;  // What was taken out of them.
};

// A histogram. A value stands for samples that are within 1% of it.
struct Spread {
  uint64_t sum = 0;
  uint64_t min = 0;
  uint64_t max = 0;
  std::vector<uint64_t> steps;  // From each value to the next, starting at 0.
  std::vector<uint64_t> counts;
};

// The lengths of the calls that one thread made at one site from one function. Several add up.
struct CallLengths {
  ThreadId thread = 0;
  std::optional<SiteId> caller;
  SiteId site = 0;
  Spread corrected;
  Spread raw;
  // Of the calls in which the tracer paused the thread:
  uint64_t pauses = 0;
  Spread with_pauses;  // Raw, and with those.
  Spread stalled;      // Raw, of those where they were more than a tenth of that.
};

struct Intervals {
  uint64_t count = 0;
  uint64_t sum = 0;
  uint64_t shortest = 0;
  uint64_t longest = 0;
};

// From each start of a function in one thread to the next, outside any recursion.
struct StartTimes {
  ThreadId thread = 0;
  SiteId site = 0;  // Any of the function's.
  Intervals intervals;
  uint64_t longest_pause = 0;  // The most of one that was the tracer's.
};

struct Reduced : Reduction {
  std::vector<Stretch> stretches;  // In order, and apart.
  std::vector<ThreadTotals> threads;
  std::vector<PathTotals> paths;  // A context comes before those that have it as their parent.
  std::vector<CallLengths> lengths;
  std::vector<StartTimes> starts;

  [[nodiscard]] bool has_all_paths() const {
    return std::ranges::count(paths, 0U, &PathTotals::context) == 0;
  }
};

}  // namespace sonde::trace
