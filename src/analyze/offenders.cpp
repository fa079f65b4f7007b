#include "analyze/offenders.h"

#include <algorithm>

#include "analyze/parties.h"

namespace sonde::analyze {

void Offenders::list(Case& each, bool too_much, uint64_t least_slow) {
  Judgement& result = each.result;
  const Budget& budget = result.budget;
  const Watch& watch = *each.watch;
  const Subject subject{watch.scope, watch.tally, targets_of(watch.scope)};
  if (scope_.uses_statistics())
    result.remarks.emplace_back("only calls that were kept can be shown");
  if (budget.measure == Measure::kCount && too_much) {
    if (!scope_.uses_statistics()) result.offending_calls = each.count->calls_with_any;
    result.offenders = locate_counted(subject, each.count->most.sorted(), each.count->callees);
  } else if (budget.measure == Measure::kJitter && too_much) {
    list_beats(subject, watch, result);
  } else if (budget.measure <= Measure::kTotal && too_much) {
    result.offenders = slowest(subject, watch, least_slow);
  } else if (each.bound != nullptr && !budget.allows.below) {
    result.offenders = number_calls(subject, watch.shortest.sorted());
  }
  if (each.bound == nullptr) return;
  std::erase_if(result.offenders, [&](const Call& call) {
    return budget.is_met_by(model_.to_ns(too_much ? call.took() : call.ticks));
  });
  const Readings& beyond =
      budget.allows.equal == too_much ? each.bound->passed : each.bound->reached;
  if (scope_.uses_statistics() && beyond.own != beyond.with_pauses) return;
  if (too_much) result.offending_calls = beyond.with_pauses;
  if (!too_much && !budget.allows.below) {
    result.offending_calls = watch.timed_calls() - beyond.own;
  }
}

const std::vector<SlowCall>& Offenders::slowest(const Subject& subject, const Watch& watch,
                                                uint64_t least_slow) {
  if (const auto known = slowest_.find(&watch); known != slowest_.end()) return known->second;
  const Tally& tally = subject.tally;
  const Series& series = tally.outermost().slow_calls() > 0 ? tally.outermost() : tally.inner();
  const uint64_t limit = least_slow == 0 ? UINT64_MAX : least_slow;
  return slowest_[&watch] =
             explain_calls(subject, series.slowest().sorted(), series.typical(limit));
}

void Offenders::list_beats(const Subject& subject, const Watch& watch, Judgement& result) const {
  const auto deviation = [&](const Call& interval) {
    const uint64_t ns = model_.to_ns(interval.ticks);
    return std::max(ns, result.period_ns) - std::min(ns, result.period_ns);
  };
  Top worst(room_,
            std::max<uint64_t>(result.budget.bound + (result.budget.allows.equal ? 1 : 0), 1));
  for (const Top* top : {&watch.longest_intervals, &watch.shortest_intervals}) {
    for (const Call& interval : top->sorted()) {
      const bool late = model_.to_ns(interval.ticks) > result.period_ns;
      if (late == (top == &watch.longest_intervals)) worst.add(interval, deviation(interval));
    }
  }
  std::vector<Call> starts = worst.sorted();
  std::vector<Activity> activities;
  for (Call& start : starts) {
    activities.push_back({start.thread, start.span});
    start.span.begin = start.span.end;
  }
  find_activities(scope_, activities);
  for (size_t index = 0; SlowCall & call : number_calls(subject, starts)) {
    Activity& activity = activities[index++];
    call.span = activity.span;
    if (model_.to_ns(call.ticks) < result.period_ns) activity.mostly.clear();
    result.beats.push_back({std::move(call), std::move(activity.mostly)});
  }
}

}  // namespace sonde::analyze
