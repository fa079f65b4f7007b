#include "view/findings.h"

#include <future>

#include "analyze/focus_profiler.h"
#include "analyze/site_tree.h"
#include "analyze/survey.h"
#include "calls/pair.h"
#include "view/trees.h"

namespace sonde::view {
namespace {

constexpr size_t kMostSitePaths = 500'000;  // With more, the rows and trees take passes too.
// The most calls that a timeline has in full. In a time that the user chose, it is what a browser
// can hold.
constexpr size_t kMostCalls = 1'500'000;
constexpr size_t kMostCallsInWindow = 10'000'000;

analyze::Filter without_function(analyze::Filter filter) {
  filter.function.clear();
  return filter;
}

void ignore_group(const calls::Threads& /*threads*/, const calls::ThreadTimes& /*times*/) {}

}  // namespace

struct Findings::Paths {
  std::vector<analyze::TreeNode> nodes;  // By sites.
  bool is_whole = true;
  calls::ThreadTimes times;
};

Findings::Findings(const Request& request)
    : rooted(request.model, request.filter),
      scope(request.model, without_function(request.filter)),
      sketch(scope, request.filter.from || request.filter.to ? kMostCallsInWindow : kMostCalls),
      trends(scope) {
  const std::shared_future counts = std::async(std::launch::async, [&] { return play(); }).share();
  // This thread alone may look up symbols, which the model caches.
  try {
    overlay = analyze::make_overlay({.symbol_paths = request.symbol_paths}, {&scope},
                                    [&] { return counts.get(); });
  } catch (const Error& error) {
    why_no_overlay = error.what();
  }
  counts.get();
}

std::vector<analyze::SiteCount> Findings::play() {
  analyze::Survey survey(scope, analyze::kKeptOfEach, 0);
  const std::shared_future paths =
      std::async(std::launch::async, [&] { return follow_paths(); }).share();
  scope.replay_groups(survey, ignore_group);
  auto explained = std::async(std::launch::async, [&, paths] {
    slow = find_slow_calls(scope, rooted, survey, [&](std::span<const analyze::Call> calls) {
      paths.get();
      close_ups = take_close_ups(sketch, calls);
    });
  });
  auto added = std::async(std::launch::async, [&, paths] { add_up_trees(paths.get()); });
  std::vector<analyze::SiteCount> counts = add_up_rows(paths.get(), survey);
  const auto is_target = [&](const analyze::SiteCount& count) {
    return rooted.is_target(scope.model().callee_of_site()[count.site]);
  };
  if (rooted.has_function() && std::ranges::none_of(counts, is_target)) rooted.fail_not_called();
  added.get();
  explained.get();
  return counts;
}

Findings::Paths Findings::follow_paths() {
  analyze::TreeBuilder builder(scope, {.most_paths = kMostSitePaths},
                               analyze::TreeBuilder::By::kSites);
  calls::Pair drawn(sketch, trends);
  calls::Pair all(builder, drawn);
  Paths paths;
  scope.replay_groups(
      all, [&](const calls::Threads&, const calls::ThreadTimes& times) { paths.times = times; });
  paths.is_whole = builder.has_all_paths();
  if (paths.is_whole) paths.nodes = builder.take_tree().nodes;
  return paths;
}

std::vector<analyze::SiteCount> Findings::add_up_rows(const Paths& paths,
                                                      const analyze::Survey& survey) {
  const analyze::Model& model = scope.model();
  analyze::FocusProfiler profiler(scope, true);
  calls::ThreadTimes times = paths.times;
  const bool uses_paths = paths.is_whole && !scope.uses_statistics();
  if (uses_paths) {
    analyze::play_site_tree(paths.nodes, profiler);
    std::vector<bool> has_lengths(model.callees().size());
    for (calls::SiteId site = 0; const analyze::CalleeId id : model.callee_of_site()) {
      const trace::CallLengths record{.site = site++};
      if (has_lengths[id]) continue;
      has_lengths[id] = true;
      profiler.lengths(record, survey.tally(id).outermost().durations().spread());
      profiler.lengths(record, survey.tally(id).inner().durations().spread());
    }
  } else {
    scope.sum_groups(profiler,
                     [&](const calls::Threads&, const calls::ThreadTimes& all) { times = all; });
  }
  std::vector<analyze::SiteCount> counts = profiler.site_counts();
  profile = analyze::profile_of(scope, scope.threads(), times, profiler.take_rows());
  for (analyze::Row& row : profile.rows) {
    if (uses_paths) row.threads = survey.tally(row.callee).threads();
  }
  return counts;
}

void Findings::add_up_trees(const Paths& paths) {
  const auto pack = [&](const analyze::CallTree& tree) {
    has_all_paths = tree.has_all_paths();
    trees = pack_trees(rooted, tree);
  };
  // What an OpenMP worker's share belongs under depends on its time, which the paths lack.
  if (!paths.is_whole || scope.uses_statistics() || !scope.model().regions().all().empty()) {
    return analyze::make_call_trees(scope, pack);
  }
  analyze::TreeBuilder builder(scope, {});
  analyze::play_site_tree(paths.nodes, builder);
  pack(builder.take_tree());
}

}  // namespace sonde::view
