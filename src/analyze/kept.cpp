#include "analyze/kept.h"

#include <algorithm>
#include <set>

#include "base/error.h"
#include "base/text.h"

namespace sonde::analyze {
namespace {

struct OverallAdder : calls::Visitor {
  void enter(Data& /*call*/, Data& /*parent*/, const calls::Entry& entry) {
    add(entry.site, [&](Overall& overall) { overall.calls += entry.calls(); });
  }
  void lengths(const trace::CallLengths& record, const trace::Spread& whole) {
    add(record.site, [&](Overall& overall) { overall.durations.add(whole); });
  }
  void add(SiteId site, const auto& change) {
    const CalleeId id = scope.model().callee_of_site()[site];
    change(all[id]);
    if (scope.is_target(id)) change(all[kNoCallee]);
  }

  const Scope& scope;
  std::vector<Overall> all;
};

}  // namespace

void fail_without_events(const Scope& scope) {
  if (!scope.uses_statistics()) scope.fail_not_called();
  fail("the trace is reduced, and no call of `{}` was kept. --keep-slow keeps some",
       scope.filter().function);
}

std::vector<Overall> overall_of(const Scope& scope) {
  OverallAdder adder{{}, scope, std::vector<Overall>(scope.model().callees().size())};
  scope.sum_groups(adder, [](const calls::Threads&, const calls::ThreadTimes&) {});
  return std::move(adder.all);
}

void require_kept(const Model& model, calls::Window window) {
  const trace::Contents& contents = model.contents();
  if (!contents.reduced || contents.threads.empty()) return;
  Ticks last;
  for (const trace::ThreadEvents& thread : contents.threads) last = std::max(last, thread.last());
  const Ticks begin = std::max(window.begin, contents.threads.front().start());
  const Ticks end = std::min(window.end, last);
  if (begin > end) return;

  const trace::Stretch* nearest = nullptr;
  const auto distance = [&](const trace::Stretch& stretch) {
    return (stretch.end <= begin ? begin - stretch.end + 1 : 0) +
           (stretch.begin > end ? stretch.begin - end : 0);
  };
  for (const trace::Stretch& stretch : contents.reduced->stretches) {
    if (stretch.begin <= begin && end <= stretch.end) return;
    if (nearest == nullptr || distance(stretch) < distance(*nearest)) nearest = &stretch;
  }
  std::string remedy = "Leave out --from and --to for the statistics of the whole run";
  if (nearest != nullptr) {
    remedy +=
        fmt::format(", or choose a time that `sonde info` lists, such as --from {}us --to {}us",
                    model.to_ns(nearest->begin) / 1000 + 1,
                    (std::max<uint64_t>(model.to_ns(nearest->end), 1) - 1) / 1000);
  }
  fail("the trace is reduced, and the events of that time were not kept, or not all.\n{}", remedy);
}

void require_own_statistics(const Model& model, const calls::Threads& threads) {
  const trace::Reduced& reduced = *model.contents().reduced;
  std::set<trace::ThreadId> known;
  for (const trace::ThreadTotals& totals : reduced.threads) known.insert(totals.thread);
  for (const trace::Thread* thread : threads) {
    if (reduced.pooled_threads == 0 || known.contains(thread->id)) continue;
    fail(
        "the trace is reduced, and the statistics of thread {} are summed with others as thread 0. "
        "Choose that, or leave out --thread",
        thread->tid);
  }
}

Numbering::Numbering(const Scope& scope) : scope_(scope) {
  for (const CalleeId id : scope.model().callee_of_site()) wanted_.push_back(scope.is_target(id));
  if (!scope.uses_statistics()) return;
  const trace::Reduced& reduced = *scope.model().contents().reduced;
  std::set<trace::ThreadId> chosen;
  for (const trace::Thread* thread : scope.threads()) chosen.insert(thread->id);
  for (const trace::PathTotals& path : reduced.paths) {
    if (!wanted_[path.site] || path.calls == 0) continue;
    calls_ += path.calls;
    is_known_ = is_known_ && (scope.filter().threads.empty() || chosen.contains(path.thread));
  }
  uint64_t skipped = 0;
  for (const trace::Stretch& stretch : reduced.stretches) {
    for (const auto [site, calls] : stretch.skipped) skipped += wanted_[site] ? calls : 0;
    stretches_.push_back({{stretch.begin, stretch.end}, skipped});
  }
}

uint64_t Numbering::number_of(uint64_t rank, Ticks start) const {
  if (rank == 0 || !is_known_) return 0;
  const auto after = std::ranges::partition_point(
      stretches_, [&](const auto& stretch) { return stretch.first.begin <= start; });
  return rank + (after == stretches_.begin() ? 0 : after[-1].second);
}

calls::FoundCall Numbering::find(uint64_t number) const {
  const auto find_in = [&](calls::Window window, uint64_t rank) {
    return calls::find_call(scope_.model().reader(), scope_.threads(), window, wanted_, rank);
  };
  if (!scope_.uses_statistics()) return find_in(scope_.window(), number);
  if (!is_known_) {
    fail(
        "the trace is reduced, so its calls are numbered only across all threads. Leave out "
        "--thread");
  }
  if (number == 0 || number > calls_) return {calls_};

  std::vector<std::string> near;  // The runs of kept calls before and after it.
  uint64_t kept = 0;
  for (const auto& [window, skipped] : stretches_) {
    const uint64_t before = skipped + kept;
    const calls::FoundCall found = find_in(window, number > before ? number - before : 0);
    if (found.place) return {calls_, found.place};
    if (found.calls == 0) continue;
    kept += found.calls;
    if (number > before) near.clear();
    near.push_back(found.calls == 1 ? std::to_string(before + 1)
                                    : fmt::format("{} to {}", before + 1, before + found.calls));
    if (number <= before) break;
  }
  fail("the trace is reduced, and call {} of `{}` was not kept. {}", number,
       scope_.filter().function,
       near.empty() ? fmt::format("None of its {} was", count_of(calls_, "call"))
                    : fmt::format("The nearest that were: {}{}", near.front(),
                                  near.size() > 1 ? ", and " + near.back() : ""));
}

}  // namespace sonde::analyze
