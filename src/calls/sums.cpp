#include "calls/sums.h"

#include <unordered_set>
#include <utility>

namespace sonde::calls {
namespace {

using trace::PathTotals;

template <typename Record>
std::vector<const Record*> index_of(const std::vector<Record>& records, auto wanted, auto key) {
  std::vector<const Record*> index;
  for (const Record& record : records) {
    if (wanted(record)) index.push_back(&record);
  }
  std::ranges::stable_sort(index, {}, key);
  return index;
}

}  // namespace

Sums::Sums(const trace::Reduced& reduced, const SiteRoles& sites, Options options)
    : sites_(sites), options_(options) {
  // Only a malformed trace has statistics of the tracer's pauses.
  const auto is_call = [&](SiteId site) { return sites.roles[site] < Role::kTracer; };
  const auto of_call = [&](const auto& record) { return is_call(record.site); };
  const auto thread = [](const auto* record) { return record->thread; };
  totals_ = index_of(
      reduced.threads, [](const auto&) { return true; }, thread);
  lengths_ = index_of(reduced.lengths, of_call, thread);
  starts_ = index_of(reduced.starts, of_call, thread);
  paths_ = index_of(
      reduced.paths,
      [&](const PathTotals& path) {
        return of_call(path) && is_call(path.caller.value_or(path.site));
      },
      [](const PathTotals* path) { return std::pair(path->thread, path->parent); });
}

bool Sums::has(const trace::Thread& thread) const {
  return !of_thread(totals_, thread.id).empty() || !of_thread(paths_, thread.id).empty();
}

Exit Sums::exit_of(const Step& step) {
  return {.site = step.site,
          .ending = Ending::kSummed,
          .ticks = step.total,
          .self_ticks = step.self,
          .summed = step.calls,
          .untimed_calls = step.untimed_calls};
}

Sums::Step Sums::step_of(const PathTotals& path) const {
  const trace::CallTimes probes = options_.raw ? path.probes : trace::CallTimes{};
  Step step{true,
            path.site,
            path.calls,
            path.untimed_calls,
            path.corrected.total + probes.total,
            path.corrected.self + probes.self};
  if (path.context == 0) {
    step.total =
        options_.shape == Shape::kTree ? step.self : path.corrected.outermost + probes.outermost;
  }
  return step;
}

// As the machine does it.
std::optional<SiteId> Sums::host_of(const PathTotals& path) const {
  if (sites_.roles[path.site] != Role::kHosted) return std::nullopt;
  if (path.caller && sites_.roles[*path.caller] != Role::kFunction) return std::nullopt;
  return sites_.hosts.at(path.site);
}

void Sums::add_loose(const PathTotals& path, std::vector<Step>& steps) const {
  const Step call = step_of(path);
  const size_t first = steps.size();
  const uint64_t total = options_.shape == Shape::kTree ? call.total : 0;
  steps.push_back({.enters = true, .site = options_.other_paths, .total = total});
  if (path.caller) steps.push_back({.enters = true, .site = *path.caller, .total = total});
  if (const auto host = host_of(path)) {
    steps.push_back({.enters = true, .site = *host, .total = call.total});
  }
  steps.push_back(call);
  for (size_t index = steps.size(); index-- > first;) {
    steps.push_back(Step(steps[index]));
    steps.back().enters = false;
  }
}

// Several paths lead to one context, from different sites. The first is shown with its children.
std::vector<Sums::Step> Sums::steps_of(trace::ThreadId thread) const {
  const auto paths = of_thread(paths_, thread);
  struct Level {
    std::span<const PathTotals* const> rest;
    size_t opened = 0;  // The steps in `open` below this level's.
  };
  const auto children_of = [&](uint32_t context) {
    return having(paths, &PathTotals::parent, context);
  };
  std::vector<Step> steps;
  std::vector<Step> open;
  std::unordered_set<uint32_t> seen;
  for (std::vector<Level> levels = {{children_of(0)}}; !levels.empty();) {
    Level& level = levels.back();
    if (level.rest.empty()) {
      for (; open.size() > level.opened; open.pop_back()) {
        steps.emplace_back(open.back()).enters = false;
      }
      levels.pop_back();
      continue;
    }
    const PathTotals& path = *level.rest.front();
    level.rest = level.rest.subspan(1);
    if (path.context == 0) continue;
    Level inner{.opened = open.size()};
    if (seen.insert(path.context).second) inner.rest = children_of(path.context);
    const Step call = step_of(path);
    if (const auto host = host_of(path)) {
      open.push_back(steps.emplace_back(Step{.enters = true, .site = *host, .total = call.total}));
    }
    open.push_back(steps.emplace_back(call));
    levels.push_back(inner);
  }
  for (const PathTotals* path : paths) {
    if (path->context == 0) add_loose(*path, steps);
  }
  return steps;
}

ThreadTimes Sums::times_of(trace::ThreadId thread) const {
  ThreadTimes times;
  for (const trace::ThreadTotals* each : of_thread(totals_, thread)) {
    times += {each->wall, each->outside, each->tracer, each->probes};
  }
  if (!options_.raw) return times;
  for (const PathTotals* path : of_thread(paths_, thread)) {
    times.probes -= std::min(times.probes, path->probes.self);
  }
  times.outside += std::exchange(times.probes, 0);
  return times;
}

}  // namespace sonde::calls
