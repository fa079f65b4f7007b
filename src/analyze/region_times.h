// How each OpenMP region's time divides among its threads, and into work and waiting. In ticks.
#pragma once

#include <vector>

#include "analyze/scope.h"

namespace sonde::analyze {

struct TeamMember {
  const trace::Thread* thread = nullptr;
  uint64_t calls = 0;
  uint64_t work = 0;       // In the body or in tasks, and not at a barrier.
  uint64_t preempted = 0;  // A part of the work.
  uint64_t barrier = 0;    // At those inside, and from the end of the body to that of the fork.
};

struct RegionTimes {
  CalleeId body = kNoCallee;
  uint64_t forks = 0;
  uint64_t wall = 0;  // Of the forks.
  std::vector<TeamMember> team;
};

// Longest first. With a function, only the regions that it is, or that it started.
std::vector<RegionTimes> region_times(const Scope& scope);

}  // namespace sonde::analyze
