// What a reduced trace has kept of the events, and the true numbers of the calls among them.
#pragma once

#include <vector>

#include "analyze/scope.h"
#include "calls/durations.h"
#include "calls/find_call.h"

namespace sonde::analyze {

// Throws, and names the nearest time that was, unless all events of the window were kept.
void require_kept(const Model& model, calls::Window window);

// Throws if the statistics of one of them are only in the pool.
void require_own_statistics(const Model& model, const calls::Threads& threads);

// For a function that has no call among the events. In a reduced trace, it may have run even so.
[[noreturn]] void fail_without_events(const Scope& scope);

// Of all calls, kept or not.
struct Overall {
  uint64_t calls = 0;
  calls::Durations durations;
};
// By callee, from the statistics. kNoCallee has those of the scope's function.
std::vector<Overall> overall_of(const Scope& scope);

// Turns a call's rank among the events into its number among all calls. They differ only if the
// scope's answers come from statistics.
class Numbering {
 public:
  // For the calls of the scope's function.
  explicit Numbering(const Scope& scope);

  // 0 if the rank is, or if other threads than the chosen ones have calls too.
  [[nodiscard]] uint64_t number_of(uint64_t rank, Ticks start) const;
  // Throws if there is such a call, and it was not kept.
  [[nodiscard]] calls::FoundCall find(uint64_t number) const;

 private:
  const Scope& scope_;
  std::vector<bool> wanted_;                                   // By site.
  std::vector<std::pair<calls::Window, uint64_t>> stretches_;  // With all skipped before each.
  uint64_t calls_ = 0;
  bool is_known_ = true;
};

}  // namespace sonde::analyze
