#include "analyze/profile.h"

#include <algorithm>

#include "analyze/focus_profiler.h"

namespace sonde::analyze {
namespace {

template <typename P>
void profile_groups(const Scope& scope, const std::function<void(const Profile&)>& use) {
  P profiler(scope);
  bool any = false;
  scope.sum_groups(profiler, [&](const calls::Threads& group, const calls::ThreadTimes& times) {
    const Profile profile = profile_of(scope, group, times, profiler.take_rows());
    if (scope.has_function() && profile.rows.empty()) return;
    any = true;
    use(profile);
  });
  if (!any && scope.has_function()) scope.fail_not_called();
}

}  // namespace

Profile profile_of(const Scope& scope, const calls::Threads& threads,
                   const calls::ThreadTimes& times, std::vector<Row> rows) {
  Profile profile{.threads = threads, .times = times};
  const Model& model = scope.model();
  for (Row& row : rows) {
    profile.calls += row.calls;
    profile.layers[static_cast<size_t>(model.callee(row.callee).layer)] += row.self;
    std::ranges::sort(row.parents, {}, [](const Relative& parent) {
      return std::pair(~parent.calls, parent.callee);
    });
    std::ranges::sort(row.cost_parts, {},
                      [](const Relative& part) { return std::pair(~part.ticks, part.callee); });
  }
  std::erase_if(rows, [&](const Row& row) {
    if (scope.has_function()) return !scope.is_target(row.callee);
    return !scope.shows(row.callee) || (row.calls == 0 && row.self == 0);
  });
  std::ranges::sort(rows, {}, [&](const Row& row) {
    return std::tuple(model.callee(row.callee).layer, ~row.self, ~row.calls, row.callee);
  });
  profile.rows = std::move(rows);
  return profile;
}

std::vector<Caller> callers_by_line(const Model& model, const Focus& focus) {
  std::vector<Caller> callers;
  std::map<std::pair<CalleeId, std::string>, size_t> index_of;
  for (const CallSite& site : focus.call_sites) {
    std::string source = model.call_source_of(site.site);
    const auto [found, is_new] = index_of.try_emplace({site.callee, source}, callers.size());
    if (is_new) callers.push_back({{site.callee}, std::move(source)});
    callers[found->second].calls += site.calls;
    callers[found->second].ticks += site.ticks;
    callers[found->second].untimed_calls += site.untimed_calls;
  }
  std::ranges::sort(callers, {}, [](const Caller& caller) {
    return std::tuple(~caller.ticks, ~caller.calls, caller.callee, std::string_view(caller.source));
  });
  return callers;
}

void make_profiles(const Scope& scope, const std::function<void(const Profile&)>& use) {
  if (scope.has_function()) {
    profile_groups<FocusProfiler>(scope, use);
  } else {
    profile_groups<Profiler>(scope, use);
  }
}

}  // namespace sonde::analyze
