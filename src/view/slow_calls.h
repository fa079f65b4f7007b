// The slow calls that a page lists, and the causes of as many as there is time for.
#pragma once

#include "analyze/outliers.h"

namespace sonde::view {

struct SlowCalls {
  // First come those that `why` gives, and then other functions' slowest calls.
  std::vector<analyze::Outliers> explained;
  size_t standing_out = 0;
  std::vector<std::vector<analyze::Call>> slowest;  // By callee.
};

// `rooted` may have a function, which then stands out. `meanwhile` runs on a thread of its own, and
// gets the calls, most important first.
SlowCalls find_slow_calls(const analyze::Scope& scope, const analyze::Scope& rooted,
                          const analyze::Survey& survey,
                          const std::function<void(std::span<const analyze::Call>)>& meanwhile);

}  // namespace sonde::view
