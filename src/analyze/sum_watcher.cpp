#include "analyze/sum_watcher.h"

#include <algorithm>

#include "analyze/slow_calls.h"

namespace sonde::analyze {

SumWatcher::SumWatcher(Watch& watch)
    : watch_(watch), summed_(watch.summed.emplace(Watch::Summed{})) {
  watch.untimed_calls = watch.cut_calls = watch.unfinished_calls = 0;
  for (Count& count : watch.counts) count.events = 0;
  summed_.has_all_starts = std::ranges::count(targets_of(watch.scope), true) == 1;
}

void SumWatcher::enter(const trace::ThreadEvents* thread, const calls::Entry& entry) {
  ++depth_;
  summed_.calls += entry.calls();
  if (thread->id == trace::kThreadPool) summed_.has_all_starts = false;
}

void SumWatcher::leave(const calls::Exit& exit) {
  summed_.total += --depth_ == 0 ? exit.ticks : 0;
  watch_.untimed_calls += exit.untimed_calls;
}

void SumWatcher::add(const trace::CallLengths& lengths) {
  summed_.durations.add(lengths.raw);
  summed_.paused.pauses += lengths.pauses;
  with_pauses_.add(lengths.with_pauses);
  stalled_.add(lengths.stalled);
}

void SumWatcher::add(const trace::StartTimes& starts) {
  // One name that two modules import has two series of starts.
  if (std::exchange(last_thread_, starts.thread) == starts.thread) summed_.has_all_starts = false;
  watch_.starts.add(starts.intervals);
  summed_.longest_pause = std::max(summed_.longest_pause, starts.longest_pause);
}

void SumWatcher::finish() {
  watch_.stalled_calls = stalled_.count();
  summed_.paused.stalled_ticks = stalled_.sum();
  for (Bound& bound : watch_.bounds) {
    bound.reached = calls_from(bound.equal_from);
    bound.passed = calls_from(bound.above_from);
  }
}

// The readings also cover what the histograms leave open.
Readings SumWatcher::calls_from(uint64_t ticks) const {
  const auto [fewest, most] = summed_.durations.count_from(ticks);
  const auto [surely_stalled, stalled] = stalled_.count_from(ticks);
  const uint64_t paused = with_pauses_.count_from(ticks).second;
  const uint64_t only_with_pauses = paused - std::min(paused, surely_stalled);
  return {fewest - std::min(fewest, stalled), fewest,
          std::min(most + only_with_pauses, summed_.durations.count())};
}

}  // namespace sonde::analyze
