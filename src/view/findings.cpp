#include "view/findings.h"

#include <future>

#include "analyze/focus_profiler.h"
#include "analyze/survey.h"
#include "analyze/tree_builder.h"
#include "calls/pair.h"
#include "view/trees.h"

namespace sonde::view {
namespace {

constexpr size_t kMostPaths = size_t{1} << 20;
// The most calls that a timeline has in full. In a time that the user chose, it is what a browser
// can hold.
constexpr size_t kMostCalls = 1'500'000;
constexpr size_t kMostCallsInWindow = 10'000'000;

analyze::Filter without_function(analyze::Filter filter) {
  filter.function.clear();
  return filter;
}

}  // namespace

Findings::Findings(const Request& request)
    : rooted(request.model, request.filter),
      scope(request.model, without_function(request.filter)),
      sketch(scope, request.filter.from || request.filter.to ? kMostCallsInWindow : kMostCalls),
      trends(scope) {
  const std::shared_future counts =
      std::async(std::launch::async, [&] { return add_up(); }).share();
  auto followed = std::async(std::launch::async, [&] { follow_calls(); });
  // This thread alone may look up symbols, which the model caches.
  try {
    overlay = analyze::make_overlay({.symbol_paths = request.symbol_paths}, {&scope},
                                    [&] { return counts.get(); });
  } catch (const Error& error) {
    why_no_overlay = error.what();
  }
  counts.get();
  followed.get();
}

std::vector<analyze::SiteCount> Findings::add_up() {
  analyze::FocusProfiler profiler(scope, true);
  analyze::TreeBuilder builder(scope.model(), kMostPaths);
  analyze::CallTree tree;
  const auto note = [&](const calls::Threads& group, const calls::ThreadTimes& times) {
    tree = {group, times};
  };
  if (scope.uses_statistics()) {
    scope.sum_groups(builder, note, calls::Sums::Shape::kTree);
    scope.sum_groups(profiler, note);
  } else {
    calls::Pair both(profiler, builder);
    scope.replay_groups(both, note);
  }
  std::vector<analyze::SiteCount> counts = profiler.site_counts();
  profile = analyze::profile_of(scope, tree.threads, tree.times, profiler.take_rows());
  const auto is_target = [&](const analyze::SiteCount& count) {
    return rooted.is_target(scope.model().callee_of_site()[count.site]);
  };
  if (rooted.has_function() && std::ranges::none_of(counts, is_target)) rooted.fail_not_called();
  has_all_paths = !builder.left_out_paths();
  tree.nodes = builder.take_nodes();
  trees = pack_trees(rooted, tree);
  return counts;
}

void Findings::follow_calls() {
  analyze::Survey survey(scope, analyze::kKeptOfEach, 0);
  calls::Pair drawn(sketch, trends);
  calls::Pair all(survey, drawn);
  scope.replay_groups(all, [](const calls::Threads&, const calls::ThreadTimes&) {});
  slow = find_slow_calls(scope, rooted, survey, [&](std::span<const analyze::Call> calls) {
    close_ups = take_close_ups(sketch, calls);
  });
}

}  // namespace sonde::view
