// To explain a call is to play its chunks again, and to explain all of a program's functions could
// take far longer than the trace itself. So there is a budget, counted in events so that the same
// trace always gives the same page.
#include "view/slow_calls.h"

#include <algorithm>
#include <future>
#include <set>

#include "analyze/survey.h"
#include "view/close_up.h"

namespace sonde::view {
namespace {

using analyze::Call;
using analyze::CalleeId;
using analyze::Outliers;

constexpr size_t kCallsStandingOut = 10;
constexpr size_t kCallsOfEach = 5;
constexpr uint64_t kBudget = 40'000'000;
constexpr uint64_t kLeastCost = 50'000;

uint64_t events_around(std::span<const Call> calls) {
  std::set<const trace::EventChunk*> chunks;
  uint64_t events = 0;
  for (const Call& call : calls) {
    for (const trace::EventChunk& chunk : chunks_in(*call.thread, call.span)) {
      if (chunks.insert(&chunk).second) events += chunk.count;
      if (events > kBudget) return events;
    }
  }
  return events;
}

// With several threads, the calls' numbers and their wakers take a look at all of them.
uint64_t fixed_cost(const analyze::Scope& scope) {
  const trace::Contents& contents = scope.model().contents();
  uint64_t cost = kLeastCost + 50 * (contents.sites.size() + contents.threads.size());
  if (contents.threads.size() == 1) return cost;
  for (const trace::ThreadEvents& thread : contents.threads) {
    for (const trace::EventChunk& chunk : thread.chunks) cost += chunk.count / 2 + 500;
  }
  return cost;
}

// Of the callees that a name stands for, the one that was called most.
CalleeId callee_named(const analyze::Scope& scope, const analyze::Survey& survey,
                      const std::string& name) {
  analyze::Scope named(scope.model(), {.function = name, .layers = scope.filter().layers});
  named.keep_outermost_layer_of_targets();
  CalleeId best = analyze::kNoCallee;
  for (CalleeId id = 1; id < scope.model().callees().size(); ++id) {
    if (named.is_target(id) && survey.tally(id).calls() >= survey.tally(best).calls()) best = id;
  }
  return best;
}

std::vector<Outliers> find_standing_out(analyze::Scope rooted, const analyze::Survey& survey) {
  rooted.keep_outermost_layer_of_targets();
  std::vector<Outliers> all;
  try {
    all = analyze::find_outliers(rooted, {.most_calls = kCallsStandingOut},
                                 rooted.has_function() ? nullptr : &survey);
  } catch (const Error&) {
    // No whole call of the function was timed or kept, which its panel shows.
    if (!rooted.has_function() && !rooted.uses_statistics()) throw;
  }
  for (Outliers& each : all) {
    if (each.callee == analyze::kNoCallee)
      each.callee = callee_named(rooted, survey, each.function);
  }
  return all;
}

struct Candidate {
  CalleeId callee;
  uint64_t excess;
  std::vector<Call> typical;
};

}  // namespace

SlowCalls find_slow_calls(const analyze::Scope& scope, const analyze::Scope& rooted,
                          const analyze::Survey& survey,
                          const std::function<void(std::span<const Call>)>& meanwhile) {
  const analyze::Model& model = scope.model();
  SlowCalls slow{find_standing_out(rooted, survey)};
  slow.standing_out = slow.explained.size();
  slow.slowest.resize(model.callees().size());
  std::vector<Candidate> candidates;
  for (CalleeId id = 1; id < model.callees().size(); ++id) {
    if (!scope.shows(id) || model.callee(id).instant) continue;
    std::optional<analyze::Slowest> found = analyze::slowest_of(model, survey, id);
    if (!found) continue;
    const std::vector<Call>& calls = found->calls;
    slow.slowest[id].assign(calls.data(), calls.data() + std::min(calls.size(), kCallsOfEach));
    const uint64_t most = calls[0].ticks;
    candidates.push_back({id, most - std::min(most, found->p50), std::move(found->typical)});
  }
  std::ranges::stable_sort(candidates, std::greater(), &Candidate::excess);

  std::vector<Call> ranked;
  for (size_t rank = 0; rank < kCallsStandingOut; ++rank) {
    for (const Outliers& each : slow.explained) {
      if (rank < each.slow.size()) ranked.push_back(each.slow[rank]);
    }
  }
  for (size_t rank = 0; rank < kCallsOfEach; ++rank) {
    for (const Candidate& each : candidates) {
      if (rank < slow.slowest[each.callee].size())
        ranked.push_back(slow.slowest[each.callee][rank]);
    }
  }
  auto other_work = std::async(std::launch::async, [&] { meanwhile(ranked); });

  const uint64_t fixed = fixed_cost(scope);
  uint64_t budget = kBudget;
  for (const Candidate& each : candidates) {
    if (budget < fixed) break;
    const auto listed = std::span(slow.explained).first(slow.standing_out);
    if (std::ranges::count(listed, each.callee, &Outliers::callee) > 0) continue;
    const uint64_t cost =
        fixed + events_around(slow.slowest[each.callee]) + 2 * events_around(each.typical);
    if (cost > budget / 4) continue;
    budget -= cost;
    slow.explained.push_back(analyze::explain_slowest(scope, survey, each.callee, kCallsOfEach));
  }
  other_work.get();
  return slow;
}

}  // namespace sonde::view
