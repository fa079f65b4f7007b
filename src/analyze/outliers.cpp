// One slow call makes all of its ancestors slow, and a program spends most of its time in waits
// that it means to make. So functions are chosen greedily, by the excess of those outliers that no
// function chosen before accounts for, and those that usually wait are not candidates.
#include "analyze/outliers.h"

#include <algorithm>

#include "analyze/survey.h"
#include "base/error.h"

namespace sonde::analyze {
namespace {

constexpr size_t kFewestCalls = 4;  // With fewer, none is typical.
constexpr size_t kKeptOfOne = 100;
constexpr size_t kMostKeptOfEach = 500;
constexpr uint64_t kLeastExcessNs = 1000;
constexpr uint64_t kShortestOutlierNs = 5000;  // Among all functions. An interrupt takes as long.

struct Candidate {
  CalleeId callee = kNoCallee;
  const Series* series = nullptr;
  uint64_t p50 = 0;
  uint64_t least = 0;  // That a slow call takes.
  uint64_t slow_calls = 0;
  std::vector<Call> slow;

  // The tracer's pauses are no reason to look at a function.
  [[nodiscard]] uint64_t excess() const {
    uint64_t sum = 0;
    for (const Call& call : slow) sum += call.ticks - std::min(call.ticks, p50);
    return sum;
  }
};

// Clear of the function's own spread, and of what an interrupt or a cold cache adds to a short
// call.
uint64_t usual_limit(const Model& model, const calls::Durations& durations) {
  const uint64_t p50 = durations.percentile(500);
  const uint64_t spread = durations.percentile(750) - durations.percentile(250);
  return p50 + std::max({std::clamp(10 * spread, p50 / 4, p50),
                         std::min(10 * p50, least_ticks(model, 20'000)),
                         least_ticks(model, kLeastExcessNs)});
}

std::optional<Candidate> candidate_of(const Model& model, CalleeId id, const Survey& survey,
                                      const OutlierQuery& query, uint64_t least) {
  const Tally& tally = survey.tally(id);
  // An interpreter's loop is entered once, and then only from inside itself.
  const bool inner = tally.outermost().durations().count() < kFewestCalls &&
                     tally.inner().durations().count() > tally.outermost().durations().count() &&
                     (!query.over || id != kNoCallee || tally.inner().slow_calls() > 0);
  const Series& series = inner ? tally.inner() : tally.outermost();
  if (series.samples().empty()) return std::nullopt;
  // The kept calls are no fair sample. But statistics do not tell a recursion's calls apart.
  const Overall* overall = survey.overall(id);
  const bool use_overall = overall != nullptr && overall->durations.count() > 0 &&
                           tally.inner().durations().count() == 0;
  const calls::Durations& durations = use_overall ? overall->durations : series.durations();
  Candidate candidate{id,
                      &series,
                      durations.percentile(500),
                      least,
                      series.slow_calls(),
                      series.slowest().sorted()};
  if (query.over) return candidate;
  candidate.least = std::max(least, usual_limit(model, durations));
  if (series.slowest().full()) {
    candidate.least = std::max(candidate.least, candidate.slow.back().took() + 1);
  }
  std::erase_if(candidate.slow, [&](const Call& call) { return call.took() < candidate.least; });
  candidate.slow_calls = candidate.slow.size();
  return candidate;
}

// Even where calls are only counted, the few that never return have a time.
bool has_timed_functions(const Scope& scope, const Survey& survey) {
  uint64_t calls = 0;
  uint64_t timed = 0;
  for (CalleeId id = 1; id < scope.model().callees().size(); ++id) {
    if (scope.model().callee(id).layer >= Layer::kSyscall || !scope.shows(id)) continue;
    const Tally& tally = survey.tally(id);
    calls += tally.calls();
    timed += tally.outermost().durations().count() + tally.inner().durations().count();
  }
  return timed * 2 > calls;
}

bool is_worth_a_look(const Scope& scope, const Candidate& candidate, bool has_functions) {
  const Callee& callee = scope.model().callee(candidate.callee);
  const std::vector<Call>& samples = candidate.series->samples();
  if (candidate.slow.empty() || samples.size() < kFewestCalls) return false;
  if (callee.timing != trace::Timing::kEvery) return false;
  const auto idles = [](const Call& call) { return call.idle > call.ticks / 2; };
  const auto idle_calls = static_cast<size_t>(std::ranges::count_if(samples, idles));
  // A system call or kernel event is a cause, unless there are no functions to look at.
  const auto has = [&](Layer layer) {
    return scope.filter().layers.has(layer) &&
           scope.model().contents().layers[static_cast<size_t>(layer)].recorded;
  };
  if (callee.layer >= Layer::kSyscall && has_functions) return false;
  if (callee.layer == Layer::kKernel && has(Layer::kSyscall)) return false;
  // A short call may well be mostly a lock that it gets at once.
  const bool usually_waits =
      idle_calls * 3 >= samples.size() &&
      scope.model().to_ns(candidate.series->durations().percentile(750)) > kShortestOutlierNs;
  const Nature nature = nature_of(callee);
  return scope.shows(candidate.callee) && !usually_waits && nature != Nature::kSleep &&
         nature != Nature::kPoll;
}

std::vector<Candidate> choose(std::vector<Candidate> candidates) {
  std::vector<Candidate> chosen;
  while (!candidates.empty() && chosen.size() < kMostFunctions) {
    const uint64_t most = std::ranges::max_element(candidates, {}, &Candidate::excess)->excess();
    if (most == 0 || (!chosen.empty() && most < chosen.front().excess() / 100)) break;
    // Of a chain with the same outliers, the outermost shows the whole path.
    const auto best = std::ranges::max_element(candidates, {}, [&](const Candidate& each) {
      return std::tuple(each.excess() >= most - most / 20, each.p50, each.slow[0].span.size(),
                        ~each.slow[0].span.begin.value);
    });
    chosen.push_back(std::move(*best));
    candidates.erase(best);
    const auto is_covered = [&](const Call& call) {
      return std::ranges::any_of(chosen.back().slow, [&](const Call& other) {
        const calls::Window common = {std::max(call.span.begin, other.span.begin),
                                      std::min(call.span.end, other.span.end)};
        return call.thread == other.thread && common.begin < common.end &&
               common.size() >= call.span.size() / 2;
      });
    };
    for (Candidate& candidate : candidates) std::erase_if(candidate.slow, is_covered);
    std::erase_if(candidates, [](const Candidate& each) { return each.slow.empty(); });
  }
  return chosen;
}

void describe_all_calls(const Overall& overall, uint64_t least, Outliers& found) {
  const calls::Durations& durations = overall.durations;
  if (durations.count() == 0) return;
  found.compared = Outliers::Calls::kAll;
  found.calls = durations.count();
  found.untimed_calls = overall.calls - std::min(overall.calls, found.calls);
  found.p50 = durations.percentile(500);
  found.p99 = durations.percentile(990);
  found.max = durations.max();
  const uint64_t slow_calls = std::max(durations.count_from(least).first, found.slow_calls);
  found.unkept_calls = slow_calls - std::exchange(found.slow_calls, slow_calls);
}

// Each entry of a rare callee that the slow calls do not account for may be in yet another call.
void count_rare_paths(const Survey& survey, Outliers& found) {
  std::map<CalleeId, uint64_t> seen;
  for (const SlowCall& call : found.slow) {
    std::map<CalleeId, uint64_t> here;
    for (const Cause& cause : call.causes) {
      if (cause.rare != kNoCallee) here[cause.rare] = cause.rare_calls;
    }
    for (const auto& [id, calls] : here) {
      ++found.ran_in[id].first;
      seen[id] += calls;
    }
  }
  for (auto& [id, range] : found.ran_in) {
    const uint64_t entries = survey.entries_of(id);
    range.second = range.first + entries - std::min(entries, seen[id]);
  }
}

Outliers explain(const Survey& survey, const Subject& subject, Candidate candidate,
                 const OutlierQuery& query) {
  const Tally& tally = subject.tally;
  const calls::Durations& durations = candidate.series->durations();
  const uint64_t inner = tally.inner().durations().count();
  const uint64_t timed = tally.outermost().durations().count() + inner;
  candidate.slow.resize(std::min(candidate.slow.size(), query.most_calls));
  Outliers found{
      .function = subject.scope.filter().function,
      .compared = inner == 0                           ? Outliers::Calls::kAll
                  : candidate.series == &tally.inner() ? Outliers::Calls::kInner
                                                       : Outliers::Calls::kOutermost,
      .calls = durations.count(),
      .untimed_calls = tally.calls() - std::min(tally.calls(), timed),
      .p50 = candidate.p50,
      .p99 = durations.percentile(990),
      .max = durations.max(),
      .over_ns = query.over ? static_cast<uint64_t>(query.over->count())
                            : subject.scope.model().to_ns(candidate.least - 1),
      .slow_calls = candidate.slow_calls,
      .slow = explain_calls(subject, candidate.slow, candidate.series->typical(candidate.least))};

  if (const Overall* overall = survey.overall(candidate.callee)) {
    describe_all_calls(*overall, candidate.least, found);
  }

  count_rare_paths(survey, found);
  return found;
}

Scope scope_named(const Scope& scope, CalleeId callee) {
  Filter filter = scope.filter();
  filter.function = scope.model().callee(callee).label();
  Scope named(scope.model(), filter);
  named.keep_outermost_layer_of_targets();
  return named;
}

// For a candidate from a survey of all functions.
Outliers explain_one_of_all(const Scope& scope, const Survey& survey, const Candidate& candidate,
                            const OutlierQuery& query) {
  const Model& model = scope.model();
  const Scope named = scope_named(scope, candidate.callee);
  Subject subject{named, survey.tally(candidate.callee), std::vector<bool>(model.callees().size())};
  subject.callees[candidate.callee] = true;
  Outliers found = explain(survey, subject, candidate, query);
  found.callee = candidate.callee;
  // The name leads `flow` to a namesake in an outer layer.
  for (SlowCall& call : found.slow) {
    if (!named.is_target(candidate.callee)) call.number = 0;
  }
  return found;
}

std::vector<Outliers> pick(const Scope& scope, const Survey& survey, const OutlierQuery& query,
                           uint64_t least) {
  const Model& model = scope.model();
  const bool has_functions = has_timed_functions(scope, survey);
  std::vector<Candidate> candidates;
  for (CalleeId id = 1; id < model.callees().size(); ++id) {
    const Tally& tally = survey.tally(id);
    if (tally.outermost().slow_calls() + tally.inner().slow_calls() == 0) continue;
    std::optional<Candidate> candidate = candidate_of(model, id, survey, query, least);
    if (candidate && is_worth_a_look(scope, *candidate, has_functions))
      candidates.push_back(std::move(*candidate));
  }
  std::vector<Outliers> all;
  for (const Candidate& candidate : choose(std::move(candidates))) {
    all.push_back(explain_one_of_all(scope, survey, candidate, query));
  }
  return all;
}

std::vector<Outliers> search(const Scope& scope, const OutlierQuery& query) {
  const Model& model = scope.model();
  const uint64_t least = query.over
                             ? least_ticks(model, static_cast<uint64_t>(query.over->count()) + 1)
                         : scope.has_function() ? least_ticks(model, kLeastExcessNs)
                                                : least_ticks(model, kShortestOutlierNs);
  const size_t room =
      scope.has_function()
          ? (query.over ? query.most_calls : kKeptOfOne)
          : (query.over ? std::clamp(query.most_calls, kKeptOfEach, kMostKeptOfEach) : kKeptOfEach);
  Survey survey(scope, room, least);
  scope.replay_groups(survey, [](const calls::Threads&, const calls::ThreadTimes&) {});

  if (scope.has_function()) {
    const Tally& tally = survey.tally(kNoCallee);
    const std::optional<Candidate> only = candidate_of(model, kNoCallee, survey, query, least);
    if (const Overall* overall = survey.overall(kNoCallee);
        !only && overall != nullptr && overall->calls > 0) {
      fail("the trace is reduced, and no whole call of `{}` was kept. Record it with --keep-slow",
           scope.filter().function);
    }
    if (!only && tally.calls() == 0) scope.fail_not_called();
    if (!only) {
      fail(
          "`{}` was called, but the whole time of no call is known. `sonde info` lists the "
          "functions that cannot be timed; --from and --to may also cut calls short",
          scope.filter().function);
    }
    return {explain(survey, {scope, tally, targets_of(scope)}, *only, query)};
  }

  return pick(scope, survey, query, least);
}

// With --keep-slow, the user has said already which calls are slow.
std::vector<Outliers> search_by_rules(const Scope& scope, OutlierQuery query) {
  std::vector<Outliers> all;
  const std::optional<Nanos> over = query.over;
  for (const trace::SlowRule& rule : scope.model().contents().reduced->rules) {
    if (scope.has_function() ? rule.name != scope.filter().function : rule.kept == 0) continue;
    Filter filter = scope.filter();
    filter.function = rule.name;
    Scope named(scope.model(), filter);
    named.keep_outermost_layer_of_targets();
    query.over = over.value_or(Nanos(std::min<uint64_t>(rule.limit_ns, INT64_MAX - 1)));
    all.push_back(std::move(search(named, query).front()));
    if (scope.has_function()) break;
  }
  return all;
}

}  // namespace

std::vector<Outliers> find_outliers(const Scope& scope, const OutlierQuery& query,
                                    const Survey* survey) {
  if (scope.uses_statistics() && (scope.has_function() || scope.filter().threads.empty())) {
    if (std::vector<Outliers> all = search_by_rules(scope, query); !all.empty()) return all;
  }
  if (survey == nullptr) return search(scope, query);
  return pick(scope, *survey, query, least_ticks(scope.model(), kShortestOutlierNs));
}

std::optional<Slowest> slowest_of(const Model& model, const Survey& survey, CalleeId callee) {
  std::optional<Candidate> candidate = candidate_of(model, callee, survey, {}, 0);
  if (!candidate) return std::nullopt;
  const Series& series = *candidate->series;
  return Slowest{{callee, series.slowest().sorted(), series.typical(candidate->least)},
                 candidate->p50};
}

std::vector<Outliers> explain_slowest(const Scope& scope, const Survey& survey,
                                      std::span<const Inquiry> inquiries) {
  std::vector<Outliers> all;
  for (std::vector<SlowCall>& slow : explain_together(scope, inquiries)) {
    const CalleeId callee = inquiries[all.size()].callee;
    const Tally& tally = survey.tally(callee);
    // To number the calls of several threads or namesakes takes another pass for each function.
    if (tally.in_one_thread() && !scope.uses_statistics()) {
      const std::vector<bool> targets = targets_of(scope_named(scope, callee));
      const bool is_alone =
          targets[callee] && std::count(targets.begin(), targets.end(), true) == 1;
      for (SlowCall& call : slow) call.number = is_alone ? call.ordinal : 0;
    }
    const Overall* overall = survey.overall(callee);
    count_rare_paths(survey, all.emplace_back(Outliers{
                                 .function = scope.model().callee(callee).label(),
                                 .callee = callee,
                                 .calls = overall != nullptr ? overall->calls : tally.calls(),
                                 .slow = std::move(slow)}));
  }
  return all;
}

}  // namespace sonde::analyze
