// The calls that are to blame for a budget that does not hold.
#pragma once

#include <map>
#include <vector>

#include "analyze/check.h"
#include "analyze/watch.h"

namespace sonde::analyze {

// A budget, and where the pass leaves what it needs.
struct Case {
  Judgement result;
  Watch* watch = nullptr;  // Null if the trace has no call of the function.
  const Bound* bound = nullptr;
  const Count* count = nullptr;
};

class Offenders {
 public:
  // It lists at most `room` for each budget.
  Offenders(const Scope& scope, size_t room) : scope_(scope), model_(scope.model()), room_(room) {}

  // Adds them to the result of a case that has a watch. `too_much` says that the value may be above
  // what the budget allows, and `least_slow` is the lowest bound on the function's time, in ticks.
  void list(Case& each, bool too_much, uint64_t least_slow);

 private:
  const std::vector<SlowCall>& slowest(const Subject& subject, const Watch& watch,
                                       uint64_t least_slow);
  void list_beats(const Subject& subject, const Watch& watch, Judgement& result) const;

  const Scope& scope_;
  const Model& model_;
  size_t room_;
  std::map<const Watch*, std::vector<SlowCall>> slowest_;  // A function's budgets share them.
};

}  // namespace sonde::analyze
