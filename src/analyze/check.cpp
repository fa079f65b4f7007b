// What is unknown makes a value a range: a stalled call may have taken any time up to the one that
// was measured, and a missing call may have been the longest. A budget holds if all of the range
// satisfies it, and is broken if none does. Otherwise, and wherever there is a doubt, it never
// passes.
#include "analyze/check.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "analyze/absence.h"
#include "analyze/coverage.h"
#include "analyze/excerpt.h"
#include "analyze/offenders.h"
#include "analyze/watch.h"
#include "base/text.h"

namespace sonde::analyze {
namespace {

enum class Side : uint8_t { kBelow, kEqual, kAbove };

struct Sides {
  Side least = Side::kBelow;
  Side most = Side::kAbove;
};

Side side_of(uint64_t value, uint64_t bound) {
  return value < bound ? Side::kBelow : value == bound ? Side::kEqual : Side::kAbove;
}

bool allows(const Budget& budget, Side side) {
  return side == Side::kBelow   ? budget.allows.below
         : side == Side::kEqual ? budget.allows.equal
                                : budget.allows.above;
}

Verdict verdict_of(const Budget& budget, Sides sides) {
  bool any = false;
  bool all = true;
  for (const Side side : {Side::kBelow, Side::kEqual, Side::kAbove}) {
    if (side < sides.least || side > sides.most) continue;
    any = any || allows(budget, side);
    all = all && allows(budget, side);
  }
  return all ? Verdict::kHolds : any ? Verdict::kUnjudged : Verdict::kBroken;
}

std::string why_not_measured(const std::string& function, trace::Timing timing) {
  return timing == trace::Timing::kNone
             ? fmt::format(
                   "`{}` was only counted, because of --timing none. Remedy: record without that",
                   function)
             : fmt::format(
                   "`{}` is hot and tiny, so --timing adaptive timed only some of its calls. "
                   "Remedy: record without that, or add --keep-slow FUNCTION=TIME",
                   function);
}

class Judge {
 public:
  Judge(const Scope& scope, size_t room)
      : scope_(scope), model_(scope.model()), room_(room), offenders_(scope, room) {}

  std::vector<Judgement> run(const std::vector<Budget>& budgets) {
    std::vector<Case> cases;
    cases.reserve(budgets.size());
    for (const Budget& budget : budgets) {
      if (budget.measure > Measure::kTotal || budget.allows.above) continue;
      uint64_t& least = functions_[budget.function].least_slow;
      least = std::min(least,
                       budget.measure == Measure::kTotal ? 0 : least_ticks(model_, budget.bound));
    }
    for (const Budget& budget : budgets) cases.push_back(prepare(budget));
    std::vector<Watch*> watches;
    for (auto& [name, function] : functions_) {
      if (function.watch) watches.push_back(&*function.watch);
    }
    fill_watches(scope_, watches);
    std::vector<Judgement> results;
    for (Case& each : cases) {
      decide(each);
      results.push_back(std::move(each.result));
    }
    return results;
  }

 private:
  struct Function {
    uint64_t least_slow = UINT64_MAX;
    std::optional<Sight> sight;
    std::optional<Watch> watch;
  };

  Case prepare(const Budget& budget) {
    Function& function = functions_[budget.function];
    if (!function.sight) {
      function.sight = sight_of(model_, budget.function, scope_.filter().layers);
      if (std::ranges::count(function.sight->callees, true) > 0) {
        Filter filter = scope_.filter();
        filter.function = budget.function;
        function.watch.emplace(filter, model_, room_, function.least_slow);
      }
    }
    Case result{{.budget = budget, .doubts = function.sight->doubts}};
    if (budget.measure <= Measure::kTotal && function.sight->has_instants) {
      result.result.doubts.push_back(fmt::format(
          "`{0}` has no duration. Its budgets are calls({0}), jitter({0}) and count(f, {0})",
          budget.function));
      return result;
    }
    if (!function.watch) return result;
    Watch& watch = *(result.watch = &*function.watch);
    remark_on_namesakes(*function.sight, watch, result.result);
    if (budget.measure <= Measure::kMean) {
      result.bound = &watch.bounds.emplace_back(
          Bound{least_ticks(model_, budget.bound), least_ticks(model_, budget.bound + 1)});
      watch.wants_shortest = watch.wants_shortest || !budget.allows.below;
    }
    watch.wants_starts = watch.wants_starts || budget.measure == Measure::kJitter;
    if (budget.measure == Measure::kCount) result.count = &prepare_count(watch, result.result);
    return result;
  }

  // The system call `write` is also made by `fwrite`, so the library call is only a part of it.
  void remark_on_namesakes(const Sight& sight, const Watch& watch, Judgement& result) const {
    for (CalleeId id = 1; id < sight.callees.size(); ++id) {
      if (!sight.callees[id] || watch.scope.is_target(id)) continue;
      result.remarks.push_back(
          fmt::format("the `{0}` of the {1} layer is judged only with --layer {1}",
                      result.budget.function, layer_name(model_.callee(id).layer)));
      return;
    }
  }

  Count& prepare_count(Watch& watch, Judgement& result) const {
    const std::string& name = result.budget.counted;
    Sight sight = sight_of_counted(model_, name);
    result.doubts.insert(result.doubts.end(), sight.doubts.begin(), sight.doubts.end());
    std::vector<bool> opaque(model_.callees().size());
    if (sight.by_name_only && is_allocator(name)) {
      for (CalleeId id = 1; id < opaque.size(); ++id) {
        const Callee& callee = model_.callee(id);
        opaque[id] = callee.layer == Layer::kLibrary && !callee.location &&
                     !is_allocator(callee.name) && !never_allocates(callee.name);
      }
    } else if (sight.by_name_only) {
      result.remarks.push_back(
          fmt::format("calls of `{}` from inside an untraced library are not counted", name));
    }
    return watch.counts.emplace_back(
        Count{std::move(sight.callees), std::move(opaque), {room_, 1}});
  }

  // If none did, a count of 0 tells of the filters and not of the program.
  [[nodiscard]] bool any_thread_ran() const {
    return std::ranges::any_of(scope_.threads(), [&](const trace::ThreadEvents* thread) {
      return thread->start() < scope_.window().end && thread->last() >= scope_.window().begin;
    });
  }

  void decide(Case& each) {
    Judgement& result = each.result;
    const Budget& budget = result.budget;
    const Watch* watch = each.watch;
    result.calls = watch == nullptr ? 0 : watch->all_calls();
    if (!any_thread_ran()) result.doubts.emplace_back("nothing ran in the chosen threads and time");
    if (result.calls == 0 && (budget.measure != Measure::kCalls || !result.doubts.empty())) {
      if (!result.doubts.empty()) return;
      result.doubts.push_back(watch == nullptr ? explain_absence(model_, budget.function)
                                               : fmt::format("`{}` was not called in the chosen "
                                                             "threads and time",
                                                             budget.function));
      return;
    }
    for (std::string& doubt : doubts_about_trace(model_.contents())) {
      result.doubts.push_back(std::move(doubt));
    }
    if (budget.measure != Measure::kCalls) doubt_calls(each);

    const bool calls_missing = !result.doubts.empty();
    std::optional<Sides> sides = measure(each);
    if (!sides) return;
    if (budget.is_time() && timing_of(*watch) != trace::Timing::kEvery) {
      result.value.reset();
      result.period_ns = 0;
      return;
    }
    const Sides seen = *sides;
    if (calls_missing) widen(budget, *sides);
    result.verdict = verdict_of(budget, *sides);
    if (calls_missing && result.verdict == Verdict::kHolds) result.verdict = Verdict::kUnjudged;
    if (verdict_of(budget, seen) == Verdict::kUnjudged && scope_.uses_statistics() &&
        each.bound != nullptr && watch->summed->paused.pauses == 0) {
      result.doubts.emplace_back(
          "the trace is reduced, so a percentile is known only within 2%, and the bound is closer");
    } else if (verdict_of(budget, seen) == Verdict::kUnjudged) {
      result.doubts.push_back(fmt::format(
          "the tracer stalled {}. Give the recorder a CPU of its own, or trace less with --only",
          budget.measure == Measure::kJitter
              ? "the thread between two starts"
              : count_of(std::max<uint64_t>(watch->stalled_calls, 1), "call")));
    }
    if (watch == nullptr || verdict_of(budget, seen) == Verdict::kHolds) return;
    const bool too_much = !budget.allows.above && seen.most != Side::kBelow;
    offenders_.list(each, too_much, functions_.at(budget.function).least_slow);
  }

  void widen(const Budget& budget, Sides& sides) const {
    const auto& lost = model_.contents().lost_events;
    // Without some returns, the calls that are there may be too long too.
    const bool sound = lost[static_cast<size_t>(Layer::kUser)] == 0 &&
                       lost[static_cast<size_t>(Layer::kLibrary)] == 0;
    const Measure measure = budget.measure;
    const bool only_grows =
        measure == Measure::kMax || measure == Measure::kTotal || measure == Measure::kCount;
    if (measure != Measure::kCalls && !(only_grows && sound)) sides.least = Side::kBelow;
    if (measure != Measure::kMin) sides.most = Side::kAbove;
  }

  [[nodiscard]] trace::Timing timing_of(const Watch& watch) const {
    trace::Timing timing = trace::Timing::kEvery;
    for (CalleeId id = 1; id < model_.callees().size(); ++id) {
      if (watch.scope.is_target(id)) timing = std::max(timing, model_.callee(id).timing);
    }
    return timing;
  }

  void doubt_calls(Case& each) const {
    Judgement& result = each.result;
    const Budget& budget = result.budget;
    const Watch& watch = *each.watch;
    const uint64_t accounted = watch.timed_calls() + watch.cut_calls;
    const uint64_t untimed =
        std::max(watch.untimed_calls, result.calls - std::min(result.calls, accounted));
    const std::string& why_untimed = functions_.at(budget.function).sight->why_untimed;
    if (const trace::Timing timing = timing_of(watch);
        timing != trace::Timing::kEvery && why_untimed.empty()) {
      if (budget.is_time()) result.doubts.push_back(why_not_measured(budget.function, timing));
    } else if (!why_untimed.empty() && budget.measure != Measure::kJitter) {
      result.doubts.push_back(
          fmt::format("`{}` cannot be timed: {}", budget.function, why_untimed));
    } else if (untimed > 0 && budget.measure != Measure::kJitter) {
      result.doubts.push_back(fmt::format(
          "the end of {} of `{}` is unknown. `sonde info` lists the functions that cannot be timed",
          count_of(untimed, "call"), budget.function));
    }
    if (each.count != nullptr && each.count->opaque_call != kNoCallee) {
      const std::string callee = model_.callee(each.count->opaque_call).label();
      result.doubts.push_back(fmt::format(
          "`{}` calls `{}`, which may call `{}` unseen. Remedy: sonde record --inside libc",
          budget.function, callee, budget.counted));
    }
    if (scope_.uses_statistics()) doubt_statistics(each);
    if (each.bound == nullptr && budget.measure != Measure::kTotal) return;
    if (watch.cut_calls > 0) {
      const bool matters = !budget.allows.above && model_.to_ns(watch.longest_cut) >= budget.bound;
      (matters || watch.timed_calls() == 0 ? result.doubts : result.remarks)
          .push_back(fmt::format("--from or --to leaves out {} by cutting through",
                                 count_of(watch.cut_calls, "call")));
    }
    if (watch.unfinished_calls > 0) {
      // Had it not been killed, it might have run past any bound.
      const bool killed = !stacks_at_death(scope_).empty();
      (killed ? result.doubts : result.remarks)
          .push_back(fmt::format(
              "{} never returned{}", count_of(watch.unfinished_calls, "call"),
              killed ? ": a signal ended the process" : ", and counts up to its thread's end"));
    }
  }

  void doubt_statistics(Case& each) const {
    Judgement& result = each.result;
    if (result.budget.measure == Measure::kJitter && !each.watch->summed->has_all_starts) {
      result.doubts.push_back(fmt::format(
          "the trace is reduced, and has the starts of `{}` only in part", result.budget.function));
    }
    if (each.count != nullptr && !model_.contents().reduced->has_all_paths()) {
      result.doubts.emplace_back("the trace is reduced, and had no room for some call paths");
    }
  }

  // Sets the value. Nothing if there is none.
  std::optional<Sides> measure(Case& each) const {
    Judgement& result = each.result;
    const Budget& budget = result.budget;
    if (!budget.is_time()) {
      result.value = each.count != nullptr ? each.count->events : result.calls;
      const Side side = side_of(*result.value, budget.bound);
      return Sides{side, side};
    }
    if (budget.measure == Measure::kJitter) return measure_jitter(each);
    const Watch& watch = *each.watch;
    const uint64_t calls = watch.timed_calls();
    if (calls == 0) return std::nullopt;
    // A stall cannot have made a call too short.
    const auto least = budget.allows.below ? &Readings::sure : &Readings::own;
    if (budget.measure == Measure::kMean || budget.measure == Measure::kTotal) {
      const auto ns = [&](uint64_t Readings::*reading) {
        return budget.measure == Measure::kTotal
                   ? model_.to_ns(watch.sum(false).*reading)
                   : (model_.to_ns(watch.sum(true).*reading) + calls / 2) / calls;
      };
      result.value = ns(&Readings::own);
      return Sides{side_of(ns(least), budget.bound),
                   side_of(ns(&Readings::with_pauses), budget.bound)};
    }

    const uint64_t share = budget.measure == Measure::kMax   ? Budget::kWhole
                           : budget.measure == Measure::kMin ? 0
                                                             : budget.share;
    const uint64_t rank = std::max<uint64_t>(
        calls / Budget::kWhole * share +
            (calls % Budget::kWhole * share + Budget::kWhole - 1) / Budget::kWhole,
        1);
    const auto side = [&](uint64_t Readings::*reading) {
      return each.bound->passed.*reading > calls - rank    ? Side::kAbove
             : each.bound->reached.*reading > calls - rank ? Side::kEqual
                                                           : Side::kBelow;
    };
    // The estimate must not contradict the verdict.
    const uint64_t estimate = model_.to_ns(watch.duration_at(rank));
    const Side own = side(&Readings::own);
    result.value = own == Side::kEqual   ? budget.bound
                   : own == Side::kAbove ? std::max(estimate, budget.bound + 1)
                                         : std::min(estimate, budget.bound - 1);
    return Sides{side(least), side(&Readings::with_pauses)};
  }

  std::optional<Sides> measure_jitter(Case& each) const {
    Judgement& result = each.result;
    const std::optional<calls::Rhythm> rhythm = each.watch->starts.rhythm();
    if (!rhythm) {
      result.doubts.push_back(fmt::format("no thread started `{}` twice", result.budget.function));
      return std::nullopt;
    }
    result.value = model_.to_ns(rhythm->jitter());
    result.period_ns = model_.to_ns(rhythm->period);
    const Side side = side_of(*result.value, result.budget.bound);
    if (allows(result.budget, side) || !result.budget.allows.below) return Sides{side, side};
    if (scope_.uses_statistics()) {
      const bool stalled = is_stall(rhythm->jitter(), each.watch->summed->longest_pause);
      return Sides{stalled ? Side::kBelow : side, side};
    }
    // A late start is also why the next comes early. One that the tracer had no part in decides.
    for (const Call& interval : each.watch->longest_intervals.sorted()) {
      const uint64_t late = interval.ticks - std::min(interval.ticks, rhythm->period);
      if (interval.ticks < rhythm->longest && result.budget.is_met_by(model_.to_ns(late))) {
        break;
      }
      Excerpt excerpt;
      excerpt.add(*interval.thread, interval.span);
      calls::Visitor nobody;
      if (!is_stall(rhythm->jitter(), excerpt.play(scope_, nobody, interval.span).tracer)) {
        return Sides{side, side};
      }
    }
    return Sides{Side::kBelow, side};
  }

  const Scope& scope_;
  const Model& model_;
  size_t room_;
  Offenders offenders_;
  std::map<std::string, Function> functions_;
};

}  // namespace

std::vector<Judgement> judge(const Scope& scope, const std::vector<Budget>& budgets,
                             size_t most_offenders) {
  return Judge(scope, most_offenders).run(budgets);
}

Verdict verdict_on_all(const std::vector<Judgement>& judgements) {
  Verdict verdict = Verdict::kHolds;
  for (const Judgement& each : judgements) verdict = std::max(verdict, each.verdict);
  return verdict;
}

}  // namespace sonde::analyze
