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

// As many as `why` lists.
constexpr size_t kCallsStandingOut = 10;  // Of a function that was asked for.
constexpr size_t kCallsOfEach = 5;
constexpr uint64_t kMostEvents = 32'000'000;

class Budget {
 public:
  explicit Budget(const analyze::Model& model)
      : fixed_cost_(10'000 + 3 * (model.callee_of_site().size() + model.callees().size())) {}

  // A chunk is paid for once. The events inside a call are paid for again, at a higher rate.
  bool pay_for(const analyze::Inquiry& inquiry) {
    constexpr double kRateInside = 3;
    const uint64_t most = std::min(left_, kMostEvents / 8);
    std::set<const trace::EventChunk*> chunks;
    uint64_t cost = fixed_cost_;
    for (const std::vector<Call>* calls : {&inquiry.calls, &inquiry.typical}) {
      for (const Call& call : *calls) {
        for (const trace::EventChunk& chunk : chunks_in(*call.thread, call.span)) {
          if (!paid_.contains(&chunk) && chunks.insert(&chunk).second) cost += chunk.count;
          const uint64_t inside =
              std::min(chunk.last, call.span.end) - std::max(chunk.start, call.span.begin);
          cost += static_cast<uint64_t>(kRateInside * chunk.count * static_cast<double>(inside) /
                                        static_cast<double>(chunk.last - chunk.start + 1));
          if (cost > most) return false;
        }
      }
    }
    left_ -= cost;
    paid_.merge(chunks);
    return true;
  }

 private:
  uint64_t fixed_cost_;
  uint64_t left_ = kMostEvents;
  std::set<const trace::EventChunk*> paid_;
};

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
    all = analyze::find_outliers(
        rooted, {.most_calls = rooted.has_function() ? kCallsStandingOut : kCallsOfEach},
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

uint64_t excess_of(const analyze::Slowest& slowest) {
  return slowest.calls[0].ticks - std::min(slowest.calls[0].ticks, slowest.p50);
}

}  // namespace

SlowCalls find_slow_calls(const analyze::Scope& scope, const analyze::Scope& rooted,
                          const analyze::Survey& survey,
                          const std::function<void(std::span<const Call>)>& meanwhile) {
  const analyze::Model& model = scope.model();
  SlowCalls slow{find_standing_out(rooted, survey)};
  slow.standing_out = slow.explained.size();
  slow.slowest.resize(model.callees().size());
  std::vector<analyze::Slowest> candidates;
  for (CalleeId id = 1; id < model.callees().size(); ++id) {
    if (!scope.shows(id) || model.callee(id).instant) continue;
    std::optional<analyze::Slowest> found = analyze::slowest_of(model, survey, id);
    if (!found) continue;
    found->calls.resize(std::min(found->calls.size(), kCallsOfEach));
    found->calls.shrink_to_fit();
    slow.slowest[id] = found->calls;
    candidates.push_back(std::move(*found));
  }
  std::ranges::stable_sort(candidates, std::greater(), excess_of);

  std::vector<Call> ranked;
  for (size_t rank = 0; rank < kCallsStandingOut; ++rank) {
    for (const Outliers& each : slow.explained) {
      if (rank < each.slow.size()) ranked.push_back(each.slow[rank]);
    }
  }
  for (size_t rank = 0; rank < kCallsOfEach; ++rank) {
    for (const analyze::Slowest& each : candidates) {
      if (rank < each.calls.size()) ranked.push_back(each.calls[rank]);
    }
  }
  auto other_work = std::async(std::launch::async, [&] { meanwhile(ranked); });

  Budget budget(model);
  std::vector<analyze::Inquiry> inquiries;
  for (const analyze::Inquiry& each : candidates) {
    const auto has_enough = [&](const Outliers& found) {
      return found.callee == each.callee && found.slow.size() >= each.calls.size();
    };
    if (std::ranges::none_of(slow.explained, has_enough) && budget.pay_for(each)) {
      inquiries.push_back(each);
    }
  }
  std::ranges::move(analyze::explain_slowest(scope, survey, inquiries),
                    std::back_inserter(slow.explained));
  other_work.get();
  return slow;
}

}  // namespace sonde::view
