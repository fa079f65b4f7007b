// Chooses the calls of --keep-slow whose events are kept: the slowest of each rule, and a few
// ordinary ones to compare them with.
#pragma once

#include <list>
#include <map>
#include <optional>
#include <vector>

#include "capture/history.h"

namespace sonde::capture {

// A call of a function that a rule names.
struct WatchedCall {
  size_t rule = 0;
  Range<Ticks> time;
  uint64_t ticks = 0;  // Without the tracer's pauses.
};

class SlowCalls {
 public:
  static constexpr Nanos kLeadIn = std::chrono::milliseconds(10);

  SlowCalls(const std::vector<trace::SlowRule>& rules, History& history, size_t most_bytes);

  void set_clock(const trace::Clock& clock);
  void add(const WatchedCall& call);
  // Takes the excerpts that the history has in full, now that all threads have got this far.
  // Returns the time from which the others need it.
  Ticks reach(Ticks now);

  struct Choice {
    std::vector<trace::SlowRule> rules;
    std::vector<const Excerpt*> excerpts;
    std::list<Excerpt> unfinished;  // Some of them point here.
  };
  // As if the recording ended now, inside the `open` calls.
  [[nodiscard]] Choice choice(Ticks now, const std::vector<WatchedCall>& open) const;

 private:
  struct Call {
    Range<Ticks> time;
    std::optional<Excerpt> excerpt;
  };
  using Calls = std::multimap<uint64_t, Call>;  // The first is the first to go.

  struct Rule : trace::SlowRule {
    uint64_t limit = 0;
    uint64_t ordinary = 0;
    uint64_t next_sample = 1;
    uint64_t dropped = 0;  // The ticks of the slowest call that had to go.
    Calls slowest;         // By their ticks.
    Calls samples;         // By their number.
  };

  [[nodiscard]] Range<Ticks> around(Range<Ticks> call) const;
  [[nodiscard]] std::optional<Excerpt> take(Range<Ticks> call, Range<Ticks> time,
                                            size_t most_bytes) const;
  uint64_t drop_first(Calls& calls);  // Returns its key.
  void make_room();

  History& history_;
  size_t most_bytes_;
  std::vector<Rule> rules_;
  uint64_t lead_in_ = 0;
};

}  // namespace sonde::capture
