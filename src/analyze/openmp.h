// OpenMP's parallel regions, and who started them.
//
// A compiler moves a region's body into a function of its own, and hands that to the runtime in a
// *fork*: GOMP_parallel or __kmpc_fork_call. The thread that forks runs the body below that call.
// The others run it from inside the runtime, so at the bottom of their stacks. What joins them is
// time: the fork is open for as long as any thread of its team runs the body. So a trace with forks
// is played once beforehand to list them, which also finds the bodies of a stripped program.
#pragma once

#include <map>
#include <span>
#include <string_view>
#include <vector>

#include "analyze/callee.h"
#include "calls/call.h"
#include "trace/reader.h"

namespace sonde::analyze {

bool is_openmp_fork(std::string_view name);
// Whether it is a call in which libgomp or libomp waits for the rest of the team.
bool is_openmp_barrier(std::string_view name);

struct Fork {
  Ticks start;
  Ticks end;
  trace::ThreadId thread = 0;
  uint32_t path = 0;
};

struct Region {
  CalleeId fork = kNoCallee;  // The runtime's function.
  trace::SiteId fork_site = 0;
  CalleeId starter = kNoCallee;                 // Its caller, the first time.
  std::map<uint32_t, std::vector<Fork>> forks;  // By pid, and then in the order of their starts.
};

class Regions {
 public:
  Regions() = default;
  // Also gives the bodies among `callees` names such as `solve::omp_region_0`.
  Regions(const trace::Reader& reader, const calls::SiteRoles& roles,
          const std::vector<CalleeId>& callee_of_site, std::vector<Callee>& callees);

  // By their bodies.
  [[nodiscard]] const std::map<CalleeId, Region>& all() const { return regions_; }
  // Null unless `body` is a region's.
  [[nodiscard]] const Region* find(CalleeId body) const;
  // The fork that a call of `body` at that time works for; null if there is none.
  [[nodiscard]] const Fork* fork_of(CalleeId body, const trace::Thread& thread, Ticks time) const;
  // Whether the thread forked within that time.
  [[nodiscard]] bool any_fork(const trace::Thread& thread, Range<Ticks> time) const;
  // The stack of the thread that forked, from its bottom to the fork.
  [[nodiscard]] std::vector<CalleeId> path_of(const Fork& fork) const;

 private:
  class Finder;

  struct Step {
    uint32_t before = 0;  // 0 is the empty path.
    CalleeId callee = kNoCallee;
  };

  std::map<CalleeId, Region> regions_;
  std::vector<Step> steps_;
};

}  // namespace sonde::analyze
