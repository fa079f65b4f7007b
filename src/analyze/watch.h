// What the one pass of `check` measures of a function, for all of its budgets at once.
//
// A percentile from buckets is only within 1%, which will not do for a gate. But the bounds are
// known beforehand, so the calls on either side of each are counted, and that decides exactly.
#pragma once

#include <deque>
#include <vector>

#include "analyze/scope.h"
#include "analyze/tally.h"
#include "calls/starts.h"

namespace sonde::analyze {

// A time that the tracer's pauses may have lengthened, three ways.
struct Readings {
  uint64_t sure = 0;  // As `own`, but nothing for a call that was stalled.
  uint64_t own = 0;
  uint64_t with_pauses = 0;
};

using calls::is_stall;

struct Bound {
  uint64_t equal_from = 0;  // In ticks.
  uint64_t above_from = 0;
  Readings reached;  // The number of calls that take `equal_from` or more,
  Readings passed;   // and `above_from` or more.
};

// Of the calls of some callees below the function.
struct Count {
  std::vector<bool> callees;
  std::vector<bool> opaque;  // Library calls that may make such calls unseen.
  Top most;                  // The outermost calls with any.
  uint64_t events = 0;
  uint64_t calls_with_any = 0;
  CalleeId opaque_call = kNoCallee;
  uint64_t events_at_entry = 0;
};

struct Watch {
  Watch(const Filter& filter, const Model& model, size_t room, uint64_t least_slow);

  [[nodiscard]] uint64_t all_calls() const { return summed ? summed->calls : tally.calls(); }
  // Of the calls whose whole time is known, also inside a recursion.
  [[nodiscard]] uint64_t timed_calls() const;
  [[nodiscard]] uint64_t duration_at(uint64_t rank) const;  // From 1. Within 1%, exact at the ends.
  [[nodiscard]] Readings sum(bool with_inner) const;

  Scope scope;
  Tally tally;
  std::deque<Bound> bounds;
  std::deque<Count> counts;
  bool wants_shortest = false;
  bool wants_starts = false;

  uint64_t stalled_calls = 0;
  // What the pauses take from the sure reading of a sum, and add to the one with pauses.
  struct Paused {
    uint64_t stalled_ticks = 0;
    uint64_t pauses = 0;
  };
  Paused outermost_paused;
  Paused inner_paused;
  uint64_t untimed_calls = 0;
  uint64_t cut_calls = 0;  // By --from or --to.
  uint64_t longest_cut = 0;
  uint64_t unfinished_calls = 0;
  Top shortest;
  calls::Starts starts;
  // Each spans from one start to the next, and has the later call's ordinal.
  Top longest_intervals;
  Top shortest_intervals;

  // From the statistics of a reduced trace, whose tally has only the calls that were kept.
  struct Summed {
    uint64_t calls = 0;
    uint64_t total = 0;
    calls::Durations durations;
    Paused paused;
    uint64_t longest_pause = 0;  // Between two starts.
    bool has_all_starts = true;
  };
  std::optional<Summed> summed;
};

// The watches' scopes must have the threads and time of `scope`.
void fill_watches(const Scope& scope, const std::vector<Watch*>& watches);

}  // namespace sonde::analyze
