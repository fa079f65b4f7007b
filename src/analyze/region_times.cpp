// The runtimes spin before they sleep, and a worker's spinning is in no traced call. So waiting is
// not read from the kernel's events, but from where a thread is: in a barrier's call, or between
// the end of its body and the end of the fork. A function that runs there is a task, and is work.
#include "analyze/region_times.h"

#include <algorithm>

namespace sonde::analyze {
namespace {

class TeamTimer : public calls::Visitor {
 public:
  struct Data {
    TeamMember* member;  // Whose time this call's self time is, if anyone's.
    const Fork* fork;    // Of a body.
    bool waits;
    bool is_late_task;  // It runs at the barrier that ends the region.
  };

  explicit TeamTimer(const Scope& scope) : scope_(scope), model_(scope.model()) {
    for (const CalleeId id : model_.callee_of_site()) {
      const Callee& callee = model_.callee(id);
      kinds_.push_back(model_.regions().find(id) != nullptr ? Kind::kBody
                       : is_openmp_barrier(callee.name)     ? Kind::kBarrier
                       : callee.name == kPreempted          ? Kind::kPreemption
                       : is_programs(callee)                ? Kind::kFunction
                                                            : Kind::kOther);
    }
  }

  void begin_thread(const trace::Thread& thread) {
    thread_ = &thread;
    finished_ = nullptr;
  }

  void enter(Data& call, const Data& parent, const calls::Entry& entry) {
    const Kind kind = kinds_[entry.site];
    call = {parent.member, nullptr,
            kind == Kind::kBarrier || (parent.waits && kind != Kind::kFunction), false};
    if (kind == Kind::kBody) {
      const CalleeId body = model_.callee_of_site()[entry.site];
      call = {&members_[{body, thread_->id}], model_.regions().fork_of(body, *thread_, entry.time)};
      call.member->thread = thread_;
      call.member->calls += entry.counted ? 1 : 0;
    } else if (call.member == nullptr && kind == Kind::kFunction && finished_ != nullptr &&
               entry.time < joined_) {
      call = {.member = finished_, .is_late_task = true};
    }
  }

  void leave(const Data& call, const Data& parent, const calls::Exit& exit) {
    if (call.member == nullptr) return;
    TeamMember& member = *call.member;
    (call.waits ? member.barrier : member.work) += exit.self_ticks;
    if (!call.waits && kinds_[exit.site] == Kind::kPreemption) member.preempted += exit.self_ticks;
    if (call.is_late_task)
      member.barrier -= std::min(member.barrier, exit.ticks + exit.probe_ticks);
    if (call.fork == nullptr) return;
    joined_ = std::max(std::min(call.fork->end, scope_.window().end), exit.time);
    member.barrier += joined_ - exit.time;
    finished_ = parent.member == nullptr ? &member : nullptr;
  }

  [[nodiscard]] const auto& members() const { return members_; }

 private:
  enum class Kind : uint8_t { kOther, kBody, kBarrier, kPreemption, kFunction };

  // A runtime that is linked statically has functions of its own below its barriers.
  static bool is_programs(const Callee& callee) {
    const std::string_view name = callee.name;
    return callee.location && !name.starts_with("gomp_") && !name.starts_with("__kmp");
  }

  const Scope& scope_;
  const Model& model_;
  std::vector<Kind> kinds_;  // By site.
  std::map<std::pair<CalleeId, trace::ThreadId>, TeamMember> members_;
  const trace::Thread* thread_ = nullptr;
  TeamMember* finished_ = nullptr;  // The body that this thread left last,
  Ticks joined_;                    // and when its fork ended.
};

void add_forks(const Scope& scope, const Region& region, RegionTimes& times) {
  const calls::Window window = scope.window();
  for (const auto& [pid, forks] : region.forks) {
    const auto in_process = [process = pid](const TeamMember& member) {
      return member.thread->pid == process;
    };
    if (std::ranges::none_of(times.team, in_process)) continue;
    for (const Fork& fork : forks) {
      if (fork.end < window.begin || fork.end == Ticks{} || fork.start >= window.end) continue;
      times.forks += window.contains(fork.start) ? 1 : 0;
      times.wall += std::min(fork.end, window.end) - std::max(fork.start, window.begin);
    }
  }
}

}  // namespace

std::vector<RegionTimes> region_times(const Scope& scope) {
  std::vector<RegionTimes> all;
  const Regions& regions = scope.model().regions();
  const auto is_wanted = [&](const auto& each) {
    if (!scope.has_function()) return scope.shows(each.first);
    return scope.is_target(each.first) || scope.is_target(each.second.starter);
  };
  if (scope.uses_statistics() || std::ranges::none_of(regions.all(), is_wanted)) return all;

  TeamTimer timer(scope);
  scope.replay_groups(timer, [](const calls::Threads&, const calls::ThreadTimes&) {});
  for (const auto& each : regions.all()) {
    if (!is_wanted(each)) continue;
    RegionTimes times{each.first};
    for (auto member = timer.members().lower_bound({times.body, 0});
         member != timer.members().end() && member->first.first == times.body; ++member) {
      times.team.push_back(member->second);
    }
    if (times.team.empty()) continue;
    add_forks(scope, each.second, times);
    all.push_back(std::move(times));
  }
  std::ranges::stable_sort(all, std::greater(), &RegionTimes::wall);
  return all;
}

}  // namespace sonde::analyze
