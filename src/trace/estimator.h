// Gives times to the events for which the clock was not read.
//
// Between two events that have a time lies a *gap* of bare ones. Its length is measured, and only
// its division is not. The samples tell how long the step to each event takes on average, and the
// gap is shared out in that proportion. What it has far beyond the sum of those was some rare long
// call, but nothing tells which. That goes to the outermost call that ran in the gap, which is the
// nearest one that is timed.
//
// A sample's steps hold a reading of the clock each, and a gap's do not. How much that saves
// depends on what the CPU could overlap, so it is taken from the gaps themselves: it is what makes
// them, all together, as long as their samples predict.
#pragma once

#include <vector>

#include "trace/columns.h"

namespace sonde::trace {

class Estimator {
 public:
  // Before any columns that name it.
  void add(const Site& site);

  // Each takes columns as they were unpacked. For the best of a set of chunks, learn() from all of
  // them and then fit() to all.
  void learn(Columns& columns, const Clock& clock);
  void fit(Columns& columns, const Clock& clock);

  // Replaces the deltas. Under Timing::kNone, a bare event gets the time of the one before. Any
  // number of threads may call this at once.
  void estimate(Columns& columns, const Clock& clock) const;

 private:
  struct Mean {
    float ticks = -1;  // Until there is a sample.
    uint32_t samples = 0;

    void add(float sample);
  };
  // Of the entry or the exit of one site.
  struct Steps {
    Mean before;
    Mean after;
    bool is_kernels = false;  // Or the tracer's.
  };
  struct Gap;

  template <typename Use>
  void for_each_gap(Columns& columns, const Clock& clock, float saving, Use use) const;
  [[nodiscard]] float saving(const Clock& clock) const;

  std::vector<Steps> steps_;
  double saved_ticks_ = 0;
  double saved_events_ = 0;
};

}  // namespace sonde::trace
