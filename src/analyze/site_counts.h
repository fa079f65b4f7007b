// The calls from each site, below each function: what a static graph needs to know of a run.
#pragma once

#include <vector>

#include "analyze/scope.h"

namespace sonde::analyze {

struct SiteCount {
  SiteId site = 0;
  uint32_t parent = 0;
  uint64_t calls = 0;
  uint64_t ticks = 0;  // Counts each moment once between the same two functions.
  bool timed = false;
};

// Functions are numbered by `node_of_site`, and the bottom of a stack is UINT32_MAX.
std::vector<SiteCount> count_sites(const Scope& scope, const std::vector<uint32_t>& node_of_site);

}  // namespace sonde::analyze
