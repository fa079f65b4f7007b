#include "analyze/coverage.h"

#include <sys/wait.h>

#include <numeric>
#include <set>

namespace sonde::analyze {
namespace {

struct OpenFrames : calls::Visitor {
  void leave(Data& /*call*/, Data& /*parent*/, const calls::Exit& exit) {
    if (exit.ending == calls::Ending::kOpen) sites.push_back(exit.site);
  }

  std::vector<SiteId> sites;
};

// 0 if there was none.
int fatal_signal(const trace::Contents& contents, uint32_t pid) {
  std::optional<int32_t> status;
  if (contents.end && pid == contents.threads.front().pid) status = contents.end->wait_status;
  if (const auto end = contents.process_ends.find(pid); end != contents.process_ends.end()) {
    if (end->second.wait_status) status = end->second.wait_status;
  }
  return status && WIFSIGNALED(*status) ? WTERMSIG(*status) : 0;
}

}  // namespace

void FunctionCounts::add(const trace::Function& function, trace::FunctionRef ref) {
  ++found;
  switch (function.state) {
    case trace::Function::State::kTraced:
      ++traced;
      if (!function.reason.empty()) untimed.push_back(ref);
      return;
    case trace::Function::State::kExcluded:
      ++excluded;
      return;
    case trace::Function::State::kSkipped:
      skipped.push_back(ref);
      return;
  }
}

Coverage coverage_of(const trace::Contents& contents) {
  Coverage coverage;
  std::set<std::tuple<std::string_view, std::string_view, size_t>> seen;
  for (const trace::Module& module : contents.modules) {
    if (!seen.emplace(module.path, module.build_id, module.functions.size()).second) continue;
    for (uint32_t index = 0; const trace::Function& function : module.functions) {
      (function.imported ? coverage.imports : coverage.functions)
          .add(function, {module.id, index++});
    }
  }
  return coverage;
}

uint64_t lost_events(const trace::Contents& contents) {
  return std::accumulate(contents.lost_events.begin(), contents.lost_events.end(), uint64_t{0});
}

std::vector<OpenStack> stacks_at_death(const Scope& scope) {
  const Model& model = scope.model();
  calls::Threads killed = scope.threads();
  std::erase_if(killed, [&](const trace::Thread* thread) {
    return fatal_signal(model.contents(), thread->pid) == 0;
  });
  std::vector<OpenStack> stacks;
  if (killed.empty()) return stacks;

  OpenFrames open;
  calls::Replay replay(model.reader(), model.roles(), killed, calls::kAllTime, open);
  for (const trace::ThreadEvents* thread : killed) {
    open.sites.clear();
    replay.play(*thread);
    OpenStack stack{thread, fatal_signal(model.contents(), thread->pid)};
    for (const SiteId site : open.sites) stack.frames.push_back(model.callee_of_site()[site]);
    // A thread that ended before its process did leaves calls open too.
    const auto is_thread_exit = [&](CalleeId id) {
      const Callee& callee = model.callee(id);
      return callee.layer == Layer::kSyscall ? callee.name == "exit"
                                             : callee.name == "pthread_exit";
    };
    if (stack.frames.empty() || std::ranges::any_of(stack.frames, is_thread_exit)) continue;
    stacks.push_back(std::move(stack));
  }
  return stacks;
}

}  // namespace sonde::analyze
