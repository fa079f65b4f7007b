// A waker's stack is known only by playing its thread from the start. So a first look, at just the
// chunks around the waits, finds who woke whom and when; then only those threads are played.
#include "analyze/parties.h"

#include <algorithm>

#include "analyze/excerpt.h"

namespace sonde::analyze {
namespace {

std::vector<uint8_t> sites_of_event(const Model& model, Nature nature) {
  std::vector<uint8_t> sites;
  for (const CalleeId id : model.callee_of_site()) {
    const Callee& callee = model.callee(id);
    sites.push_back(callee.layer == Layer::kKernel && nature_of(callee) == nature ? 1 : 0);
  }
  return sites;
}

struct WakeUp {
  trace::ThreadId waker = 0;
  Ticks time;
};

class WakeUpFinder : public calls::Visitor {
 public:
  struct Data {
    Ticks start;
    SiteId site;
  };

  WakeUpFinder(const Model& model, std::span<const Wait> waits)
      : found(waits.size()), waits_(waits), is_wake_up_(sites_of_event(model, Nature::kWakeUp)) {}

  void look_for(size_t wait) {
    ends_[{waits_[wait].thread->tid, waits_[wait].cause->off_cpu.span.end}].push_back(wait);
  }
  [[nodiscard]] bool has_wake_ups() const { return std::ranges::count(is_wake_up_, 1) > 0; }

  void begin_thread(const trace::Thread& thread) { thread_ = thread.id; }
  static void enter(Data& call, const Data& /*parent*/, const calls::Entry& entry) {
    call = {entry.time, entry.site};
  }

  void detail(const Data& call, std::string_view message) {
    if (is_wake_up_[call.site] == 0) return;
    const int64_t woken = trace::parse_detail(message).other_tid.value_or(0);
    const auto next = ends_.lower_bound({woken, call.start});
    if (next == ends_.end() || next->first.first != woken) return;
    for (const size_t wait : next->second) {
      if (waits_[wait].cause->off_cpu.span.begin <= call.start) found[wait] = {thread_, call.start};
    }
  }

  std::vector<std::optional<WakeUp>> found;  // By wait.

 private:
  std::span<const Wait> waits_;
  std::vector<uint8_t> is_wake_up_;
  std::map<std::pair<int64_t, Ticks>, std::vector<size_t>> ends_;  // By tid and end.
  trace::ThreadId thread_ = 0;
};

bool holds_most(calls::Window part, calls::Window span) {
  return part.overlaps(span) &&
         std::min(part.end, span.end) - std::max(part.begin, span.begin) > span.size() / 2;
}

class ActivityFinder : public calls::Visitor {
 public:
  struct Data {
    Ticks start;
    uint64_t wake_delay = 0;
    bool is_blocking = false;
  };

  ActivityFinder(const Model& model, std::vector<Activity*> open)
      : model_(model),
        is_wake_up_(sites_of_event(model, Nature::kWakeUp)),
        is_blocking_(sites_of_event(model, Nature::kBlocking)),
        open_(std::move(open)) {
    std::ranges::sort(open_, {}, [](const Activity* each) { return each->span.end; });
    for (const Activity* each : open_) {
      shortest_half_ = std::min(shortest_half_, each->span.size() / 2);
      longest_ = std::max(longest_, each->span.size());
    }
  }

  void enter(Data& call, const Data& /*parent*/, const calls::Entry& entry) {
    call = {.start = entry.time, .is_blocking = is_blocking_[entry.site] != 0};
    stack_.push_back(entry.site);
  }

  void detail(Data& call, std::string_view message) const {
    if (!call.is_blocking) return;
    const int64_t ns = trace::parse_detail(message).wake_delay_ns.value_or(0);
    call.wake_delay = least_ticks(model_, std::max<int64_t>(ns, 0));
  }

  void leave(const Data& call, const Data& /*parent*/, const calls::Exit& exit) {
    if (exit.time - call.start > shortest_half_ || is_wake_up_[exit.site] != 0) [[unlikely]] {
      answer(call, exit);
    }
    stack_.pop_back();
  }

 private:
  [[gnu::noinline]] void answer(const Data& data, const calls::Exit& exit) {
    const calls::Window call = {data.start, exit.time};
    const bool is_wake_up = is_wake_up_[exit.site] != 0;
    const bool preempted = model_.callee(model_.callee_of_site()[exit.site]).name == kPreempted;
    const calls::Window woken = {call.end - std::min(data.wake_delay, call.size()), call.end};
    const auto end_of = [](const Activity* each) { return each->span.end; };
    for (auto each = std::ranges::lower_bound(open_, call.begin, {}, end_of);
         each != open_.end() && (*each)->span.end <= call.end + longest_; ++each) {
      auto& [thread, span, mostly, woke_from, off_cpu, ready] = **each;
      if (is_wake_up && span.end == call.begin) woke_from = stack();
      // Inner calls end first.
      if (mostly.empty() && holds_most(call, span)) {
        mostly = stack();
        off_cpu = preempted || data.is_blocking;
        ready = preempted || holds_most(woken, span);
      }
    }
  }

  // Down to the level that the program's author wrote, and whether the thread was kept from
  // running.
  [[nodiscard]] std::vector<CalleeId> stack() const {
    std::vector<CalleeId> callees;
    Layer outer = Layer::kUser;
    for (const SiteId site : stack_) {
      const CalleeId id = model_.callee_of_site()[site];
      const Callee& callee = model_.callee(id);
      if (callee.name == "main") callees.clear();  // The start-up code tells nothing.
      const Nature nature = callee.layer == Layer::kKernel ? nature_of(callee) : Nature::kWork;
      if (callee.layer < Layer::kSyscall || nature == Nature::kPreemption ||
          nature == Nature::kFault || (callee.layer == Layer::kSyscall && outer == Layer::kUser)) {
        callees.push_back(id);
      }
      outer = callee.layer;
    }
    return callees;
  }

  const Model& model_;
  std::vector<uint8_t> is_wake_up_;
  std::vector<uint8_t> is_blocking_;
  std::vector<Activity*> open_;  // By their ends.
  uint64_t shortest_half_ = UINT64_MAX;
  uint64_t longest_ = 0;
  std::vector<SiteId> stack_;
};

bool lives_in(const trace::ThreadEvents& thread, calls::Window span) {
  return thread.start() <= span.end && thread.last() >= span.begin;
}

// Takes what the kernel told of the wait itself. Returns whether a traced thread may have ended it.
bool read_detail(const trace::Contents& contents, Cause& cause) {
  const trace::Detail detail = trace::parse_detail(cause.off_cpu.detail);
  if (detail.wake_delay_ns) cause.wake_delay_ns = std::max<int64_t>(*detail.wake_delay_ns, 0);
  if (!detail.other_tid && detail.other_name.empty()) return cause.kind != Kind::kPreemption;
  Party& party = cause.party.emplace(Party{detail.other_tid, std::string(detail.other_name)});
  for (const trace::ThreadEvents& thread : contents.threads) {
    if (party.tid == thread.tid && lives_in(thread, cause.off_cpu.span)) party.thread = &thread;
  }
  return party.thread != nullptr && cause.kind != Kind::kPreemption;
}

}  // namespace

void find_activities(const Scope& scope, std::span<Activity> activities) {
  std::map<const trace::ThreadEvents*, std::vector<Activity*>> by_thread;
  for (Activity& activity : activities) by_thread[activity.thread].push_back(&activity);
  for (const auto& [thread, own] : by_thread) {
    calls::Window window = own.front()->span;
    for (const Activity* each : own) {
      window = {std::min(window.begin, each->span.begin), std::max(window.end, each->span.end + 1)};
    }
    if (calls::chunks_until(*thread, window).empty()) continue;
    // A wait's details come at its start, which may be long before the window.
    const auto ends_before = [&](const trace::EventChunk& chunk) {
      return chunk.last < window.begin;
    };
    const auto first = std::ranges::find_if_not(thread->chunks, ends_before);
    window.begin = first == thread->chunks.begin() ? Ticks{0} : std::prev(first)->start;
    ActivityFinder finder(scope.model(), own);
    calls::Replay(scope.model().reader(), scope.model().roles(), {thread}, window, finder)
        .play(*thread);
  }
}

void find_parties(const Scope& scope, std::span<const Wait> waits) {
  const trace::Contents& contents = scope.model().contents();
  WakeUpFinder finder(scope.model(), waits);
  const bool has_wake_ups = finder.has_wake_ups();
  Excerpt excerpt;
  for (size_t index = 0; index < waits.size(); ++index) {
    Cause& cause = *waits[index].cause;
    if (!read_detail(contents, cause) || !has_wake_ups) continue;
    finder.look_for(index);
    for (const trace::ThreadEvents& thread : contents.threads) {
      if (&thread == waits[index].thread || (cause.party && cause.party->thread != &thread))
        continue;
      // The wake-up is near the end, but how near only the kernel can tell.
      calls::Window span = cause.off_cpu.span;
      if (cause.wake_delay_ns) {
        const uint64_t margin = least_ticks(scope.model(), *cause.wake_delay_ns + 100'000);
        span.begin = span.end - std::min(margin, span.size());
      }
      if (lives_in(thread, span)) excerpt.add(thread, span);
    }
  }
  excerpt.play(scope, finder);

  std::vector<Activity> activities;
  std::vector<Cause*> causes;
  for (size_t index = 0; index < waits.size(); ++index) {
    Cause& cause = *waits[index].cause;
    calls::Window span = cause.off_cpu.span;
    if (const std::optional<WakeUp>& wake_up = finder.found[index]) {
      const auto& waker = *std::ranges::find(contents.threads, wake_up->waker, &trace::Thread::id);
      cause.party = {waker.tid, waker.name, &waker};
      if (!cause.wake_delay_ns) cause.wake_delay_ns = scope.model().to_ns(span.end - wake_up->time);
      span.end = wake_up->time;
    }
    if (!cause.party || cause.party->thread == nullptr) continue;
    span.begin = std::max(span.begin, std::min(cause.party->thread->start(), span.end));
    activities.push_back({cause.party->thread, span});
    causes.push_back(&cause);
  }
  find_activities(scope, activities);
  for (size_t index = 0; index < causes.size(); ++index) {
    Activity& activity = activities[index];
    Party& party = *causes[index]->party;
    party.only_first = causes[index]->kind == Kind::kPreemption && activity.off_cpu;
    if (party.only_first) continue;  // Where it then waited did not hold up this thread.
    party.waited_for_cpu = activity.ready;
    party.was_in = std::move(activity.mostly);
    party.woke_from = std::move(activity.woke_from);
  }
}

}  // namespace sonde::analyze
