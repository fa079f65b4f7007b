#include "analyze/openmp.h"

#include <fmt/core.h>

#include <algorithm>

#include "calls/replay.h"
#include "calls/sums.h"
#include "symbols/name_pattern.h"

namespace sonde::analyze {
namespace {

constexpr std::string_view kGccMark = "._omp_fn.";
constexpr std::string_view kClangMark = ".omp_outlined";

bool has(std::string_view name, std::string_view part) { return name.find(part) != name.npos; }

bool may_be_body(const Callee& callee) {
  return callee.location &&
         (has(callee.name, kGccMark) || has(callee.name, kClangMark) || has(callee.name, "+0x"));
}

void rename(Callee& callee, std::string name) {
  callee.outlined_name = std::exchange(callee.name, std::move(name));
}

std::string region_name(std::string_view function, std::string_view number) {
  return fmt::format("{}::omp_region_{}", symbols::bare_name(function), number);
}

}  // namespace

bool is_openmp_fork(std::string_view name) {
  // GOMP_parallel_start and its kin, which compilers gave up in 2014, return before the body runs.
  return (name.starts_with("GOMP_parallel") && !name.ends_with("_start") &&
          !name.ends_with("_end")) ||
         name == "GOMP_teams_reg" || name.starts_with("__kmpc_fork_call") ||
         name == "__kmpc_fork_teams";
}

bool is_openmp_barrier(std::string_view name) {
  constexpr std::string_view kBarriers[] = {
      "GOMP_barrier",           "GOMP_barrier_cancel",  "GOMP_loop_end",
      "GOMP_loop_end_cancel",   "GOMP_sections_end",    "GOMP_sections_end_cancel",
      "GOMP_single_copy_start", "GOMP_single_copy_end", "__kmpc_barrier",
      "__kmpc_cancel_barrier",  "__kmpc_copyprivate",   "__kmpc_reduce",
      "__kmpc_end_reduce",      "__kmpc_reduce_nowait"};
  return std::ranges::find(kBarriers, name) != std::end(kBarriers);
}

class Regions::Finder : public calls::Visitor {
 public:
  struct Data {
    bool awaits_body;
    bool is_body;
  };

  Finder(Regions& regions, const std::vector<CalleeId>& callee_of_site,
         std::vector<Callee>& callees)
      : regions_(regions), callee_of_site_(callee_of_site), callees_(callees) {
    for (const CalleeId id : callee_of_site) {
      kinds_.push_back(is_openmp_fork(callees[id].name) ? Kind::kFork
                       : may_be_body(callees[id])       ? Kind::kMayBeBody
                                                        : Kind::kOther);
    }
  }

  [[nodiscard]] bool has_forks() const { return std::ranges::count(kinds_, Kind::kFork) > 0; }

  void begin_thread(const trace::Thread& thread) { thread_ = &thread; }

  void enter(Data& call, Data& parent, const calls::Entry& entry) {
    call = {};
    stack_.push_back({entry.site});
    if (kinds_[entry.site] != Kind::kOther) enter_special(call, parent, entry);
  }

  void leave(const Data& call, Data& parent, const calls::Exit& exit) {
    if (kinds_[exit.site] == Kind::kFork) leave_fork(exit.time);
    stack_.pop_back();
    // In statistics, all of a function's forks are one, which has all of their bodies.
    if (exit.ending != calls::Ending::kSummed || !call.is_body) return;
    leave_fork(exit.time);
    open_.emplace_back();
    parent.awaits_body = true;
  }

  void name_bodies() {
    for (Callee& callee : callees_) {
      const size_t mark = callee.name.find(kGccMark);
      if (mark == std::string::npos || !callee.location) continue;
      const std::string_view name = callee.name;
      rename(callee, region_name(name.substr(0, mark), name.substr(mark + kGccMark.size())));
    }
    std::map<CalleeId, size_t> started;
    for (const CalleeId body : in_order_) {
      if (!callees_[body].outlined_name.empty()) continue;
      const CalleeId starter = regions_.regions_[body].starter;
      if (starter == kNoCallee) continue;
      rename(callees_[body],
             region_name(callees_[starter].name, std::to_string(started[starter]++)));
    }
    for (const auto& [inner, body] : debug_bodies_) {
      rename(callees_[inner], callees_[body].name + "::body");
    }
  }

 private:
  enum class Kind : uint8_t { kOther, kFork, kMayBeBody };

  struct Frame {
    trace::SiteId site;
    uint32_t path = 0;  // Until a fork above it needs it.
  };
  struct OpenFork {
    Ticks start;
    CalleeId body = kNoCallee;
  };

  [[gnu::noinline]] void enter_special(Data& call, Data& parent, const calls::Entry& entry) {
    const CalleeId id = callee_of_site_[entry.site];
    if (kinds_[entry.site] == Kind::kFork) {
      call.awaits_body = true;
      open_.push_back({entry.time});
    } else if (std::exchange(parent.awaits_body, false)) {  // Those after it are tasks.
      call.is_body = true;
      open_.back().body = id;
      const auto [region, is_new] = regions_.regions_.try_emplace(id);
      if (!is_new) return;
      in_order_.push_back(id);
      region->second = {callee_below(1), stack_[stack_.size() - 2].site, callee_below(2)};
    } else if (parent.is_body && has(callees_[id].name, "_debug__")) {
      debug_bodies_.try_emplace(id, callee_below(1));  // With -g, clang's body wraps the real one.
    }
  }

  [[gnu::noinline]] void leave_fork(Ticks time) {
    const OpenFork fork = open_.back();
    open_.pop_back();
    if (fork.body == kNoCallee) return;
    regions_.regions_[fork.body].forks[thread_->pid].push_back(
        {fork.start, time, thread_->id, path()});
  }

  [[nodiscard]] CalleeId callee_below(size_t levels) const {
    return levels < stack_.size() ? callee_of_site_[stack_[stack_.size() - 1 - levels].site]
                                  : kNoCallee;
  }

  uint32_t path() {
    size_t known = stack_.size();
    while (known > 0 && stack_[known - 1].path == 0) --known;
    uint32_t path = known == 0 ? 0 : stack_[known - 1].path;
    for (Frame& frame : std::span(stack_).subspan(known)) {
      const Step step{path, callee_of_site_[frame.site]};
      const auto [found, is_new] = paths_.try_emplace(
          {step.before, step.callee}, static_cast<uint32_t>(regions_.steps_.size()));
      if (is_new) regions_.steps_.push_back(step);
      frame.path = path = found->second;
    }
    return path;
  }

  Regions& regions_;
  const std::vector<CalleeId>& callee_of_site_;
  std::vector<Callee>& callees_;
  std::vector<Kind> kinds_;  // By site.
  const trace::Thread* thread_ = nullptr;
  std::vector<Frame> stack_;
  std::vector<OpenFork> open_;
  std::map<std::pair<uint32_t, CalleeId>, uint32_t> paths_;
  std::vector<CalleeId> in_order_;
  std::map<CalleeId, CalleeId> debug_bodies_;
};

Regions::Regions(const trace::Reader& reader, const calls::SiteRoles& roles,
                 const std::vector<CalleeId>& callee_of_site, std::vector<Callee>& callees)
    : steps_(1) {
  Finder finder(*this, callee_of_site, callees);
  if (finder.has_forks()) {
    calls::Threads threads;
    for (const trace::ThreadEvents& thread : reader.contents().threads) threads.push_back(&thread);
    if (const auto& reduced = reader.contents().reduced) {
      const calls::Sums sums(*reduced, roles, {.other_paths = roles.unknown});
      for (const trace::ThreadEvents* thread : threads) sums.play(*thread, finder);
    }
    calls::Replay replay(reader, roles, threads, calls::kAllTime, finder);
    for (const trace::ThreadEvents* thread : threads) replay.play(*thread);
  }
  finder.name_bodies();
  for (auto& [body, region] : regions_) {
    for (auto& [pid, forks] : region.forks) std::ranges::sort(forks, {}, &Fork::start);
  }
}

const Region* Regions::find(CalleeId body) const {
  const auto region = regions_.find(body);
  return region == regions_.end() ? nullptr : &region->second;
}

const Fork* Regions::fork_of(CalleeId body, const trace::Thread& thread, Ticks time) const {
  // Several threads may have a fork of one region open. A thread's own comes first.
  constexpr int kMostTried = 256;
  const Region* region = find(body);
  if (region == nullptr || !region->forks.contains(thread.pid)) return nullptr;
  const std::vector<Fork>& forks = region->forks.at(thread.pid);
  auto fork = std::ranges::upper_bound(forks, time, {}, &Fork::start);
  const Fork* latest = nullptr;
  for (int tried = 0; fork != forks.begin() && tried < kMostTried; ++tried) {
    if ((--fork)->end < time) continue;
    if (fork->thread == thread.id) return &*fork;
    if (latest == nullptr) latest = &*fork;
  }
  return latest;
}

bool Regions::any_fork(const trace::Thread& thread, Range<Ticks> time) const {
  const auto matches = [&](const Fork& fork) {
    return fork.thread == thread.id && time.contains(fork.start);
  };
  return std::ranges::any_of(regions_, [&](const auto& each) {
    const auto forks = each.second.forks.find(thread.pid);
    return forks != each.second.forks.end() && std::ranges::any_of(forks->second, matches);
  });
}

std::vector<CalleeId> Regions::path_of(const Fork& fork) const {
  std::vector<CalleeId> path;
  for (uint32_t at = fork.path; at != 0; at = steps_[at].before) path.push_back(steps_[at].callee);
  std::ranges::reverse(path);
  return path;
}

}  // namespace sonde::analyze
