#include "analyze/anatomy.h"

#include <algorithm>
#include <deque>
#include <unordered_map>

#include "analyze/excerpt.h"

namespace sonde::analyze {
namespace {

class Dissector : public calls::Visitor {
 public:
  struct Data {
    Ticks start;
    uint64_t inner_pause;
    PathId path;
    uint32_t role;  // One of those below.
  };
  static constexpr uint32_t kOutside = 0, kInside = 1, kRoot = 2;

  Dissector(const Model& model, Paths& paths, std::span<const Call> calls,
            const std::function<void(size_t, const Anatomy&)>& use)
      : callee_of_site_(model.callee_of_site()),
        roles_(model.roles().roles.data()),
        paths_(paths),
        calls_(calls),
        use_(use) {
    for (size_t index = 0; index < calls.size(); ++index) {
      by_thread_[calls[index].thread->id].push_back(index);
    }
  }

  void begin_thread(const trace::Thread& thread) {
    waiting_ = std::move(by_thread_[thread.id]);
    std::ranges::sort(waiting_, std::greater(), [&](size_t at) { return calls_[at].span.begin; });
    next_start_ = {};
  }

  void enter(Data& call, const Data& parent, const calls::Entry& entry) {
    if (parent.role != kOutside) {
      call = {entry.time, 0, paths_.extend(parent.path, callee_of_site_[entry.site]), kInside};
    } else if (entry.time < next_start_ || !starts_next(entry)) {
      call.role = kOutside;
    } else {
      call = {entry.time, 0, kOwnPath, kRoot};
    }
  }

  void detail(const Data& call, std::string_view message) {
    if (call.role != kOutside) details_[call.path] += message;
  }

  void leave(const Data& call, Data& parent, const calls::Exit& exit) {
    if (call.role == kOutside) return;
    if (call.path >= counts_.size() || counts_[call.path].calls == 0) [[unlikely]] {
      touch(call.path);
    }
    Counts& counts = counts_[call.path];
    ++counts.calls;
    counts.self += exit.self_ticks;
    const uint64_t pause = exit.is_timed ? pause_in(call.start, exit) : call.inner_pause;
    if ((pause | (call.role & kRoot)) != 0 || is_episode(exit.site)) [[unlikely]] {
      leave_slowly(call, parent, exit.site, exit.time, pause);
    }
  }

 private:
  struct Counts {
    uint64_t calls = 0;
    uint64_t self = 0;
  };

  [[nodiscard]] bool is_episode(SiteId site) const {
    return roles_[site] != calls::Role::kFunction;
  }

  [[gnu::noinline]] void leave_slowly(const Data& call, Data& parent, SiteId site, Ticks end,
                                      uint64_t pause) {
    Part& part = anatomy_[part_of_[call.path]];
    parent.inner_pause += pause;
    part.pause += pause - call.inner_pause;
    if (is_episode(site)) add_episode(part, {call.start, end});
    if (call.role == kRoot) finish(end);
  }

  [[gnu::noinline]] bool starts_next(const calls::Entry& entry) {
    while (!waiting_.empty() && calls_[waiting_.back()].span.begin < entry.time) {
      waiting_.pop_back();
    }
    next_start_ = waiting_.empty() ? calls::kAllTime.end : calls_[waiting_.back()].span.begin;
    return !waiting_.empty() && entry.time == next_start_ &&
           paths_.is_own(callee_of_site_[entry.site]);
  }

  [[gnu::noinline]] void touch(PathId path) {
    counts_.resize(paths_.size());
    part_of_.resize(paths_.size());
    part_of_[path] = anatomy_.size();
    anatomy_.push_back({.path = path});
  }

  void add_episode(Part& part, calls::Window span) {
    std::string& message = details_[part.path];
    const trace::Detail detail = trace::parse_detail(message);
    part.wake_delay_ns += std::max<int64_t>(detail.wake_delay_ns.value_or(0), 0);
    part.major_faults += detail.major.value_or(0) != 0 ? 1 : 0;
    if (span.size() >= part.longest.span.size()) part.longest = {span, message};
    message.clear();
  }

  void finish(Ticks end) {
    for (Part& part : anatomy_) {
      const Counts counts = std::exchange(counts_[part.path], {});
      part.calls = counts.calls;
      part.self = counts.self;
    }
    // Otherwise it was another call, which began at the same reading of the clock.
    if (const size_t index = waiting_.back(); calls_[index].span.end == end) {
      waiting_.pop_back();
      std::ranges::sort(anatomy_, {}, &Part::path);
      use_(index, anatomy_);
    }
    anatomy_.clear();
  }

  const std::vector<CalleeId>& callee_of_site_;
  const calls::Role* roles_;  // By site.
  Paths& paths_;
  std::span<const Call> calls_;
  const std::function<void(size_t, const Anatomy&)>& use_;
  std::map<trace::ThreadId, std::vector<size_t>> by_thread_;
  std::vector<size_t> waiting_;  // In this thread, latest first.
  Ticks next_start_;
  std::vector<Counts> counts_;   // By path.
  std::vector<size_t> part_of_;  // By path.
  Anatomy anatomy_;
  std::unordered_map<PathId, std::string> details_;  // Of the open events.
};

// Gives the events to those dissectors that are inside a call, each with a stack of its own.
class Dispatcher : public calls::Visitor {
 public:
  Dispatcher(const Model& model, std::span<Dissection> dissections)
      : callee_of_site_(model.callee_of_site()) {
    for (Dissection& each : dissections) {
      each.anatomies.resize(each.calls.size());
      Worker& worker = workers_.emplace_back(model, each);
      for (const Call& call : each.calls)
        starts_.insert({{call.thread->id, call.span.begin}, &worker});
    }
  }

  void begin_thread(const trace::Thread& thread) {
    thread_ = &thread;
    next_start_ = {};
  }

  void enter(Data& /*call*/, Data& /*parent*/, const calls::Entry& entry) {
    if (entry.time >= next_start_ || !busy_.empty()) [[unlikely]] {
      enter_slowly(entry);
    }
  }

  void detail(Data& /*call*/, std::string_view message) {
    for (Worker* worker : busy_) worker->dissector.detail(worker->stack.back(), message);
  }

  void leave(Data& /*call*/, Data& /*parent*/, const calls::Exit& exit) {
    if (!busy_.empty()) [[unlikely]] {
      leave_slowly(exit);
    }
  }

 private:
  struct Worker {
    Worker(const Model& model, Dissection& job)
        : paths(*job.paths),
          use([&job](size_t index, const Anatomy& anatomy) { job.anatomies[index] = anatomy; }),
          dissector(model, paths, job.calls, use) {}

    Paths& paths;
    std::function<void(size_t, const Anatomy&)> use;
    Dissector dissector;
    std::vector<Dissector::Data> stack = {{}};
    const trace::Thread* thread = nullptr;
  };

  [[gnu::noinline]] void enter_slowly(const calls::Entry& entry) {
    if (entry.time >= next_start_) {
      auto next = starts_.lower_bound({thread_->id, entry.time});
      const auto in_thread = [&] {
        return next != starts_.end() && next->first.first == thread_->id;
      };
      next_start_ = in_thread() ? next->first.second : calls::kAllTime.end;
      for (; in_thread() && next->first.second == entry.time; ++next) {
        Worker& worker = *next->second;
        if (!worker.paths.is_own(callee_of_site_[entry.site]) ||
            std::ranges::count(busy_, &worker) > 0)
          continue;
        if (std::exchange(worker.thread, thread_) != thread_)
          worker.dissector.begin_thread(*thread_);
        busy_.push_back(&worker);
      }
    }
    for (Worker* worker : busy_) {
      Dissector::Data& call = worker->stack.emplace_back();
      worker->dissector.enter(call, (&call)[-1], entry);
    }
  }

  [[gnu::noinline]] void leave_slowly(const calls::Exit& exit) {
    for (Worker* worker : busy_) {
      Dissector::Data& call = worker->stack.back();
      worker->dissector.leave(call, (&call)[-1], exit);
      worker->stack.pop_back();
    }
    while (!busy_.empty() && busy_.back()->stack.size() == 1) busy_.pop_back();
  }

  const std::vector<CalleeId>& callee_of_site_;
  std::deque<Worker> workers_;
  std::multimap<std::pair<trace::ThreadId, Ticks>, Worker*> starts_;
  std::vector<Worker*> busy_;  // Outermost first.
  const trace::Thread* thread_ = nullptr;
  Ticks next_start_;
};

}  // namespace

std::vector<CalleeId> Paths::callees(PathId path) const {
  std::vector<CalleeId> all;
  for (; path != kOwnPath; path = parent(path)) all.push_back(last(path));
  std::ranges::reverse(all);
  return all;
}

PathId Paths::add(PathId path, CalleeId callee) {
  if (own_[callee]) return kOwnPath;
  if (size() > kMostPaths) return path;  // Its time is then known only to lie below that.
  PathId found = path;
  while (found != kOwnPath && last(found) != callee) found = parent(found);
  const PathId added = index_.add(path, callee);
  return folded_.emplace_back(found == kOwnPath ? added : found);
}

void dissect(const Scope& scope, Paths& paths, std::span<const Call> calls,
             const std::function<void(size_t, const Anatomy&)>& use) {
  Excerpt excerpt;
  for (const Call& call : calls) excerpt.add(*call.thread, call.span);
  Dissector dissector(scope.model(), paths, calls, use);
  excerpt.play(scope, dissector);
}

void dissect_together(const Scope& scope, std::span<Dissection> dissections) {
  Excerpt excerpt;
  for (const Dissection& each : dissections) {
    for (const Call& call : each.calls) excerpt.add(*call.thread, call.span);
  }
  Dispatcher dispatcher(scope.model(), dissections);
  excerpt.play(scope, dispatcher);
}

}  // namespace sonde::analyze
