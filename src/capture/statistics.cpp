#include "capture/statistics.h"

#include <algorithm>

#include "trace/packing.h"

namespace sonde::capture {
namespace {

using trace::SiteId;

constexpr size_t kFewThreads = 4;
constexpr unsigned kFirstSlotBits = 10;
constexpr size_t kFullestThirds = on_host_or_board(1, 2);  // Of the slots.

uint64_t key_of(uint32_t context, SiteId site) { return uint64_t{context} << 32 | site; }

void add_to(trace::CallTimes& times, uint64_t total, uint64_t self, bool is_outermost) {
  times.total += total;
  times.self += self;
  times.outermost += is_outermost ? total : 0;
}

}  // namespace

Statistics::Statistics(Limits limits, SlowCalls& slow_calls)
    : limits_(limits),
      slow_calls_(slow_calls),
      slots_(size_t{1} << kFirstSlotBits),
      shift_(64 - kFirstSlotBits) {
  Tables& pool = tables_.emplace_back();
  pool.root = add_context({&pool});
}

void Statistics::set_clock(const trace::Clock& clock) {
  const bool learns_cost = clock_.probe_ns == 0 && clock.probe_ns > 0;
  clock_ = clock;
  roles_.times_functions = clock.timing != trace::Timing::kNone;
  for (SiteId site = 0; learns_cost && site < sites_.size(); ++site) {
    accounts_[site] = {clock, sites_[site].probing};
  }
}

// A reader gives a fault its host, since only it can tell which function that is.
void Statistics::add(const trace::Site& site, std::optional<size_t> rule) {
  using calls::Probing;
  using calls::Role;
  const Role role = site.function || site.layer < Layer::kSyscall ? Role::kFunction
                    : site.layer == Layer::kTracer                ? Role::kTracer
                                                                  : Role::kEvent;
  const Probing probing = role == Role::kEvent && site.layer == Layer::kSyscall ? Probing::kSyscall
                          : role != Role::kFunction                             ? Probing::kNone
                          : site.jumper                                         ? Probing::kTailCall
                                                                                : Probing::kCall;
  if (site.id == roles_.roles.size()) roles_.roles.emplace_back();
  roles_.roles[site.id] = role;
  accounts_.emplace_back(clock_, probing);
  estimator_.add(site);
  const auto function = functions_.try_emplace({site.function, site.layer, site.name}, site.id);
  sites_.push_back({.function = function.first->second,
                    .rule = static_cast<uint32_t>(rule.value_or(kNoRule)),
                    .probing = probing});
}

inline void Statistics::enter(Data& call, const Data& parent, const calls::Entry& entry) {
  const uint32_t context = parent.context == 0 ? root_ : parent.context;
  const uint64_t key = key_of(context, entry.site);
  const Slot& first = slots_[first_slot(key)];
  Path& path =
      __builtin_expect(first.key == key, true) ? *first.path : find_or_add(context, entry.site);
  call = {&path, path.context, 0, entry.time};
  const bool is_outermost = sites_[path.function].open++ == 0;
  if (path.rule != kNoRule) [[unlikely]] {
    if (thread_->watched++ == 0) thread_->watched_since = entry.time;
  }
  if (!entry.counted) return;
  ++path.calls;
  if (sites_[entry.site].calls++ == 0) [[unlikely]] {
    called_.push_back(entry.site);
  }
  if (!is_outermost) return;
  Starts& starts = *path.starts;
  starts.times.add(thread_id_, entry.time);
  if (const uint64_t pauses = thread_->machine.tracer_ticks(); pauses != starts.pauses)
      [[unlikely]] {
    starts.longest_pause = std::max(starts.longest_pause, pauses - std::min(pauses, starts.pauses));
    starts.pauses = pauses;
  }
}

inline void Statistics::leave(const Data& call, Data& parent, const calls::Exit& exit) {
  const auto book = [&](Path& path, Lengths& lengths) {
    const bool is_outermost = --sites_[path.function].open == 0;
    add_to(path.corrected, exit.ticks, exit.self_ticks, is_outermost);
    add_to(path.probes, exit.probe_ticks, exit.probe_ticks - call.probes_of_children, is_outermost);
    parent.probes_of_children += exit.probe_ticks;
    path.untimed_calls += exit.untimed_calls;
    if (exit.whole) {
      lengths.corrected.add(exit.whole_ticks);
      lengths.raw.add(exit.whole_ticks + exit.probe_ticks);
      if (const uint64_t pause = exit.time - call.start - exit.ticks - exit.probe_ticks)
          [[unlikely]] {
        lengths.add_paused(exit.whole_ticks + exit.probe_ticks, pause);
      }
    }
    if (path.rule != kNoRule) [[unlikely]] {
      leave_watched(call, exit.time,
                    exit.whole ? std::optional(exit.whole_ticks + exit.probe_ticks) : std::nullopt);
    }
  };
  if (exit.ending != calls::Ending::kOpen || preview_ == nullptr) {
    return book(*call.path, *call.path->lengths);
  }
  // The call goes on, so its time so far is written on its own, for the reader to add.
  Path path = *call.path;
  path.calls = path.untimed_calls = 0;
  path.corrected = path.probes = {};
  Lengths lengths;
  book(path, lengths);
  write(path, preview_->writer);
  preview_->writer.add(
      lengths.record(thread_->tables->thread, contexts_[path.parent].function, path.site));
}

[[gnu::noinline]] void Statistics::Lengths::add_paused(uint64_t ticks, uint64_t pause) {
  pauses += pause;
  with_pauses.add(ticks + pause);
  if (calls::is_stall(ticks, pause)) stalled.add(ticks);
}

[[gnu::noinline]] void Statistics::leave_watched(const Data& call, Ticks end,
                                                 std::optional<uint64_t> ticks) {
  if (preview_ == nullptr) --thread_->watched;
  if (!ticks) return;
  // A fiber's call may have begun before it was last resumed.
  const WatchedCall watched{call.path->rule, {std::min(call.start, end - *ticks), end}, *ticks};
  preview_ != nullptr ? preview_->open.push_back(watched) : slow_calls_.add(watched);
}

size_t Statistics::first_slot(uint64_t key) const { return key * 0x9e37'79b9'7f4a'7c15 >> shift_; }

Statistics::Slot& Statistics::slot_for(uint64_t key) {
  for (size_t index = first_slot(key);; index = (index + 1) & (slots_.size() - 1)) {
    if (slots_[index].key == 0 || slots_[index].key == key) return slots_[index];
  }
}

[[gnu::noinline]] Statistics::Path& Statistics::find_or_add(uint32_t parent, SiteId site) {
  const uint64_t key = key_of(parent, site);
  Slot& slot = slot_for(key);
  if (slot.key == key) {
    Slot& first = slots_[first_slot(key)];  // What was called just now will be again.
    std::swap(first, slot);
    return *first.path;
  }
  const Context below = contexts_[parent];
  Tables& tables = tables_to_grow(*below.tables);
  const bool is_full = paths_.size() >= limits_.paths;
  if (is_full && below.function && !below.is_loose) {
    return find_or_add(loose_context(tables, *below.function), site);
  }

  const SiteState& state = sites_[site];
  uint32_t context = 0;
  if (below.is_loose) {
    context = loose_context(tables, state.function);
  } else {
    uint32_t& id = context_ids_[key_of(parent, state.function)];
    if (id == 0) id = add_context({below.tables, state.function});
    context = id;
  }
  const auto [lengths, is_new] = tables.lengths.try_emplace({below.function, site});
  histograms_ += is_new ? 1 : 0;
  Path& path = paths_.emplace_back(Path{.lengths = &lengths->second,
                                        .starts = &tables.starts[state.function],
                                        .function = state.function,
                                        .rule = state.rule,
                                        .context = context,
                                        .parent = parent,
                                        .site = site});
  slot = {key, &path};
  if (paths_.size() * 3 > slots_.size() * kFullestThirds) {
    --shift_;
    slots_ = std::vector<Slot>(slots_.size() * 2);
    for (Path& each : paths_) {
      slot_for(key_of(each.parent, each.site)) = {key_of(each.parent, each.site), &each};
    }
  }
  return path;
}

// A thread that needs more when there is no more joins the pool, with all that it has.
Statistics::Tables& Statistics::tables_to_grow(Tables& tables) {
  if (tables.thread != trace::kThreadPool && !tables.is_few && histograms_ >= limits_.histograms) {
    tables.thread = trace::kThreadPool;
    ++pooled_threads_;
  }
  return tables.thread == trace::kThreadPool ? tables_.front() : tables;
}

uint32_t Statistics::loose_context(Tables& tables, SiteId function) {
  uint32_t& id = tables.loose_contexts[function];
  if (id == 0) id = add_context({&tables, function, true});
  return id;
}

uint32_t Statistics::add_context(Context context) {
  contexts_.push_back(context);
  return static_cast<uint32_t>(contexts_.size() - 1);
}

Statistics::Tables& Statistics::tables_for_new(trace::ThreadId thread) {
  const bool is_few = tables_.size() <= std::min(kFewThreads, limits_.threads);
  if (!is_few && (tables_.size() > limits_.threads || histograms_ >= limits_.histograms)) {
    ++pooled_threads_;
    return tables_.front();
  }
  Tables& tables = tables_.emplace_back(Tables{.thread = thread, .is_few = is_few});
  tables.root = add_context({&tables});
  return tables;
}

// The counts of open calls are one table for all threads, which is far smaller than one for each.
// The machine shows neither the tracer's pauses nor the events in them, so those are left out.
void Statistics::switch_to(Thread& thread) {
  thread_ = &thread;
  root_ = thread.tables->root;
  for (bool hidden = false; const SiteId site : thread.machine.stack()) {
    const calls::Role role = roles_.roles[site];
    hidden = role == calls::Role::kTracer || (hidden && role != calls::Role::kFunction);
    sites_[sites_[site].function].open += hidden ? 0 : 1;
  }
}

// To learn takes longer than to estimate, so it is done for the first chunks and then now and
// again.
void Statistics::estimate() {
  constexpr uint64_t kLearningPeriod = 16;
  if (bare_chunks_ < kLearningPeriod || bare_chunks_ % kLearningPeriod == 0) {
    estimator_.learn(columns_, clock_);
    estimator_.fit(columns_, clock_);
  }
  ++bare_chunks_;
  estimator_.estimate(columns_, clock_);
}

Statistics::Outcome Statistics::add(const trace::EventBuffer& events) {
  Outcome outcome;
  thread_id_ = events.thread();
  auto found = threads_.find(thread_id_);
  if (found == threads_.end()) {
    Tables& tables = tables_for_new(thread_id_);
    outcome.is_named = &tables != &tables_.front();
    found = threads_.try_emplace(thread_id_, *this, tables).first;
    found->second.machine.reset(events.start());
    found->second.machine.open();
  }
  Thread& thread = found->second;
  trace::copy_events(events, columns_);
  if (columns_.has_bare) estimate();
  trace::EventCursor cursor(columns_);
  switch_to(thread);
  thread.machine.expect(columns_.count);
  thread.machine.run(cursor, columns_.count);

  outcome.stack = thread.machine.stack();
  for (const SiteId site : outcome.stack) sites_[sites_[site].function].open = 0;
  outcome.calls.reserve(called_.size());
  for (const SiteId site : called_) {
    outcome.calls.push_back({site, std::exchange(sites_[site].calls, 0)});
  }
  called_.clear();
  return outcome;
}

void Statistics::end_thread(trace::ThreadId id) {
  const auto found = threads_.find(id);
  if (found == threads_.end()) return;
  Thread& thread = found->second;
  switch_to(thread);
  thread.machine.leave_all(calls::Ending::kOpen);
  thread.tables->times += thread.machine.times();
  threads_.erase(found);
}

std::optional<Ticks> Statistics::watched_since() const {
  std::optional<Ticks> since;
  for (const auto& [id, thread] : threads_) {
    if (thread.watched > 0)
      since = std::min(since.value_or(Ticks{UINT64_MAX}), thread.watched_since);
  }
  return since;
}

void Statistics::write(const Path& path, trace::Writer& writer) const {
  const Context& below = contexts_[path.parent];
  writer.add(trace::PathTotals{below.tables->thread,
                               below.function && !below.is_loose ? path.parent : 0,
                               below.is_loose ? 0 : path.context, below.function, path.site,
                               path.calls, path.untimed_calls, path.corrected, path.probes});
}

std::vector<WatchedCall> Statistics::write(Ticks now, trace::Writer& writer) {
  const auto write_times = [&](const Tables& tables, const calls::ThreadTimes& times) {
    if (times.wall == 0) return;
    writer.add(
        trace::ThreadTotals{tables.thread, times.wall, times.outside, times.tracer, times.probes});
  };
  for (const Path& path : paths_) write(path, writer);
  for (const Tables& tables : tables_) {
    write_times(tables, tables.times);
    for (const auto& [key, lengths] : tables.lengths) {
      writer.add(lengths.record(tables.thread, key.first, key.second));
    }
    // In the pool, the starts of different threads are mixed up.
    if (tables.thread == trace::kThreadPool) continue;
    for (const auto& [function, starts] : tables.starts) {
      if (!starts.times.rhythm()) continue;
      writer.add(trace::StartTimes{tables.thread, function, starts.times.intervals(),
                                   starts.longest_pause});
    }
  }
  Preview preview{writer};
  preview_ = &preview;
  for (auto& [id, thread] : threads_) {
    switch_to(thread);
    write_times(*thread.tables, thread.machine.preview_end(now));
  }
  preview_ = nullptr;
  return std::move(preview.open);
}

}  // namespace sonde::capture
