#include "analyze/watch.h"

#include <algorithm>

#include "analyze/sum_watcher.h"

namespace sonde::analyze {
namespace {

void count_from(Readings& calls, const Readings& call, uint64_t from) {
  calls.sure += call.sure >= from ? 1 : 0;
  calls.own += call.own >= from ? 1 : 0;
  calls.with_pauses += call.with_pauses >= from ? 1 : 0;
}

// Fills one Watch.
class Watcher {
 public:
  explicit Watcher(Watch& watch) : watch_(watch), window_(watch.scope.window()) {
    for (const Bound& bound : watch.bounds) lowest_ = std::min(lowest_, bound.equal_from);
    for (Count& count : watch.counts) counts_.push_back(&count);
  }

  [[nodiscard]] bool is_inside() const { return watch_.tally.depth() > 0; }

  void enter(const trace::ThreadEvents* thread, const calls::Entry& entry) {
    const bool outermost = !is_inside();
    const uint64_t ordinal = watch_.tally.enter(thread, entry.counted);
    open_.push_back({entry.time, ordinal});
    if (watch_.wants_starts && outermost && entry.counted) add_start(thread, entry.time, ordinal);
  }

  void leave(const calls::Exit& exit) {
    const auto [start, ordinal] = open_.back();
    open_.pop_back();
    watch_.tally.leave(start, ordinal, exit);
    if (!is_inside()) {
      for (Count* count : counts_) {
        if (count->events != count->events_at_entry) end_count(*count, start, ordinal, exit);
      }
    }
    if (exit.ending != calls::Ending::kReturned || !exit.whole) [[unlikely]] {
      add_odd(start, ordinal, exit);
      if (!exit.whole) return;
    }
    const uint64_t ticks = exit.whole_ticks;
    const uint64_t pause = pause_in(start, exit);
    if (pause != 0) [[unlikely]] {
      add_pause(ticks, pause);
    }
    if (ticks + pause >= lowest_) {
      const Readings call = {is_stall(ticks, pause) ? 0 : ticks, ticks, ticks + pause};
      for (Bound& bound : watch_.bounds) {
        count_from(bound.reached, call, bound.equal_from);
        count_from(bound.passed, call, bound.above_from);
      }
    }
    if (watch_.wants_shortest && watch_.shortest.wants(kHeaviest - ticks)) [[unlikely]] {
      watch_.shortest.add(watch_.tally.call_of(start, ordinal, exit), kHeaviest - ticks);
    }
  }

 private:
  static constexpr uint64_t kHeaviest = UINT64_MAX - 1;

  struct Open {
    Ticks start;
    uint64_t ordinal;
  };

  [[gnu::noinline]] void add_start(const trace::ThreadEvents* thread, Ticks time,
                                   uint64_t ordinal) {
    watch_.starts.add(thread->id, time);
    const Ticks before = std::exchange(last_start_, time);
    if (std::exchange(last_thread_, thread) != thread || time < before) return;
    const uint64_t ticks = time - before;
    if (watch_.longest_intervals.wants(ticks) ||
        watch_.shortest_intervals.wants(kHeaviest - ticks)) {
      const Call interval = {thread, {before, time}, ordinal, ticks};
      watch_.longest_intervals.add(interval, ticks);
      watch_.shortest_intervals.add(interval, kHeaviest - ticks);
    }
  }

  [[gnu::noinline]] void end_count(Count& count, Ticks start, uint64_t ordinal,
                                   const calls::Exit& exit) const {
    const uint64_t events = count.events - std::exchange(count.events_at_entry, count.events);
    ++count.calls_with_any;
    if (exit.whole && count.most.wants(events)) {
      count.most.add(watch_.tally.call_of(start, ordinal, exit), events);
    }
  }

  [[gnu::noinline]] void add_pause(uint64_t ticks, uint64_t pause) {
    Watch::Paused& paused = is_inside() ? watch_.inner_paused : watch_.outermost_paused;
    paused.pauses += pause;
    if (!is_stall(ticks, pause)) return;
    paused.stalled_ticks += ticks;
    ++watch_.stalled_calls;
  }

  [[gnu::noinline]] void add_odd(Ticks start, uint64_t ordinal, const calls::Exit& exit) {
    const bool cut_late = exit.ending == calls::Ending::kCut && exit.time >= window_.end;
    const bool cut_early = ordinal == 0 && start == window_.begin && !exit.whole;
    if (exit.ending == calls::Ending::kUntimed) {
      ++watch_.untimed_calls;
    } else if (cut_late || cut_early) {
      ++watch_.cut_calls;
      watch_.longest_cut = std::max(watch_.longest_cut, exit.ticks);
    } else if (exit.ending == calls::Ending::kOpen && exit.whole) {
      ++watch_.unfinished_calls;
    }
  }

  Watch& watch_;
  calls::Window window_;
  uint64_t lowest_ = UINT64_MAX;
  std::vector<Count*> counts_;
  std::vector<Open> open_;
  const trace::ThreadEvents* last_thread_ = nullptr;
  Ticks last_start_;
};

template <typename W>
class Dispatcher : public calls::Visitor {
 public:
  struct Data {
    CalleeId callee;  // Only if it has duties.
  };

  Dispatcher(const Model& model, const std::vector<Watch*>& watches)
      : duties_(model.callees().size()) {
    for (Watch* watch : watches) {
      W& watcher = watchers_.emplace_back(*watch);
      for (CalleeId id = 1; id < duties_.size(); ++id) {
        duties_[id].id = id;
        duties_[id].is_syscall = model.callee(id).layer == Layer::kSyscall;
        if (watch->scope.is_target(id)) duties_[id].watchers.push_back(&watcher);
        for (Count& count : watch->counts) {
          if (!count.callees[id] && !count.opaque[id]) continue;
          duties_[id].counts.push_back({&watcher, &count, count.callees[id]});
        }
      }
    }
    for (const CalleeId id : model.callee_of_site()) {
      const Duties& duties = duties_[id];
      sites_.push_back(duties.watchers.empty() && duties.counts.empty() ? nullptr : &duties);
    }
  }

  void begin_thread(const trace::ThreadEvents& thread) { thread_ = &thread; }

  void enter(Data& call, const Data& parent, const calls::Entry& entry) {
    call.callee = kNoCallee;
    const Duties* duties = sites_[entry.site];
    if (duties == nullptr) return;
    call.callee = duties->id;
    for (const auto& [watcher, count, counted] : duties->counts) {
      if (!watcher->is_inside() || !entry.counted) continue;
      if (!counted) {
        count->opaque_call = duties->id;
      } else if (!is_wrapped(*duties, parent, *count)) {
        count->events += entry.calls();
      }
    }
    for (W* watcher : duties->watchers) watcher->enter(thread_, entry);
  }

  void leave(const Data& /*call*/, const Data& /*parent*/, const calls::Exit& exit) {
    const Duties* duties = sites_[exit.site];
    if (duties == nullptr) return;
    for (W* watcher : duties->watchers) watcher->leave(exit);
  }

  void lengths(const trace::CallLengths& record, const trace::Spread& /*whole*/) {
    hand_on(record);
  }
  void starts(const trace::StartTimes& record) { hand_on(record); }
  std::deque<W>& watchers() { return watchers_; }

 private:
  void hand_on(const auto& record) {
    if (sites_[record.site] == nullptr) return;
    for (W* watcher : sites_[record.site]->watchers) watcher->add(record);
  }

  struct Counting {
    const W* watcher;
    Count* count;
    bool counted;  // Or else opaque.
  };
  struct Duties {
    CalleeId id = kNoCallee;
    bool is_syscall = false;
    std::vector<W*> watchers;
    std::vector<Counting> counts;
  };

  // The library's `write` and the system call inside it are one.
  [[nodiscard]] bool is_wrapped(const Duties& duties, const Data& parent,
                                const Count& count) const {
    return duties.is_syscall && count.callees[parent.callee] && !duties_[parent.callee].is_syscall;
  }

  std::deque<W> watchers_;
  std::vector<Duties> duties_;        // By callee.
  std::vector<const Duties*> sites_;  // Null where there are none.
  const trace::ThreadEvents* thread_ = nullptr;
};

}  // namespace

Watch::Watch(const Filter& filter, const Model& model, size_t room, uint64_t least_slow)
    : scope(model, filter),
      tally(room, least_slow),
      shortest(room, 0),
      longest_intervals(room, 0),
      shortest_intervals(room, 0) {
  scope.keep_outermost_layer_of_targets();
}

uint64_t Watch::timed_calls() const {
  if (summed) return summed->durations.count();
  return tally.outermost().durations().count() + tally.inner().durations().count();
}

uint64_t Watch::duration_at(uint64_t rank) const {
  const calls::Durations& outermost = summed ? summed->durations : tally.outermost().durations();
  const calls::Durations none;
  const calls::Durations& inner = summed ? none : tally.inner().durations();
  if (rank == 1) return std::min(outermost.min(), inner.min());
  auto both = outermost.counts();
  for (const auto& count : inner.counts()) both.push_back(count);
  std::ranges::sort(both);
  const bool is_last = rank == timed_calls();
  for (uint64_t seen = 0; const auto& [ticks, calls] : both) {
    if ((seen += calls) >= rank && !is_last) return ticks;
  }
  return std::max(outermost.max(), inner.max());
}

Readings Watch::sum(bool with_inner) const {
  if (summed) {
    const uint64_t own = with_inner ? summed->durations.sum() : summed->total;
    return {own - std::min(own, summed->paused.stalled_ticks), own, own + summed->paused.pauses};
  }
  const Paused inner = with_inner ? inner_paused : Paused();
  const uint64_t own =
      tally.outermost().durations().sum() + (with_inner ? tally.inner().durations().sum() : 0);
  return {own - outermost_paused.stalled_ticks - inner.stalled_ticks, own,
          own + outermost_paused.pauses + inner.pauses};
}

void fill_watches(const Scope& scope, const std::vector<Watch*>& watches) {
  if (watches.empty()) return;
  const auto nothing = [](const calls::Threads&, const calls::ThreadTimes&) {};
  if (scope.uses_statistics()) {
    for (Watch* watch : watches) watch->wants_starts = false;  // They would span the gaps.
  }
  Dispatcher<Watcher> events(scope.model(), watches);
  scope.replay_groups(events, nothing);
  if (!scope.uses_statistics()) return;
  Dispatcher<SumWatcher> sums(scope.model(), watches);
  scope.sum_groups(sums, nothing);
  for (SumWatcher& watcher : sums.watchers()) watcher.finish();
}

}  // namespace sonde::analyze
