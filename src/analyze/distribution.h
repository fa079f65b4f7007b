// What is shown of the durations of the calls whose whole length is known.
#pragma once

#include <optional>
#include <vector>

#include "analyze/model.h"
#include "calls/durations.h"

namespace sonde::analyze {

// In ticks.
struct Distribution {
  uint64_t mean = 0;
  uint64_t min = 0;
  uint64_t p50 = 0;
  uint64_t p99 = 0;
  uint64_t p999 = 0;
  uint64_t max = 0;
};

std::optional<Distribution> summarise(const calls::Durations& durations);

struct HistogramBin {
  uint64_t from_ns = 0;
  uint64_t below_ns = 0;
  uint64_t calls = 0;
};

// The bins that are not empty, in order. Their edges are round: evenly spaced if the durations lie
// close together, and otherwise at 1, 2, 5, 10 and so on. A call within 1% of an edge may be on its
// other side.
std::vector<HistogramBin> histogram_of(const Model& model, const calls::Durations& durations);

}  // namespace sonde::analyze
