#include "analyze/focus_profiler.h"

namespace sonde::analyze {

FocusProfiler::FocusProfiler(const Scope& scope, bool of_every_function)
    : scope_(scope),
      model_(scope.model()),
      plain_(scope),
      of_every_function_(of_every_function),
      times_starts_(!of_every_function && !scope.uses_statistics()),
      targets_(model_.callees().size()) {
  for (const CalleeId id : model_.callee_of_site()) {
    slots_.push_back({.target = of_every_function || scope.is_target(id) ? &targets_[id] : nullptr,
                      .below = this,
                      .layer = model_.callee(id).layer});
  }
}

void FocusProfiler::change_below(SiteId site, const Profiler::Data& below) {
  slots_[site].below == this ? used_sites_.push_back(site) : book(site);
  slots_[site].below = below.totals;
  slots_[site].below_id = plain_.callee_of(below);
}

void FocusProfiler::book(SiteId site) {
  const Sums more = std::exchange(slots_[site].sums, {});
  Sums& sums = edges_[pair_key(site, slots_[site].below_id)];
  sums = {sums.calls + more.calls, sums.exits + more.exits, sums.untimed + more.untimed,
          sums.outermost + more.outermost, sums.as_child + more.as_child};
}

void FocusProfiler::book_used_sites() {
  for (const SiteId site : std::exchange(used_sites_, {})) {
    book(site);
    slots_[site].below = this;
  }
}

std::vector<SiteCount> FocusProfiler::site_counts() {
  book_used_sites();
  std::vector<SiteCount> counts;
  for (const auto& [key, sums] : edges_) {
    counts.push_back({.site = high_of(key),
                      .parent = low_of(key),
                      .calls = sums.calls,
                      .timed = sums.untimed < sums.exits});
  }
  return counts;
}

std::vector<Row> FocusProfiler::take_rows() {
  book_used_sites();
  const auto is_target = [&](CalleeId id) {
    return id != kNoCallee && (of_every_function_ || scope_.is_target(id));
  };
  std::unordered_map<CalleeId, Focus> focuses;
  std::map<uint64_t, Relative> children;  // By parent and child.
  for (const auto& [key, sums] : std::exchange(edges_, {})) {
    const SiteId site = high_of(key);
    const CalleeId below = low_of(key);
    const CalleeId callee = model_.callee_of_site()[site];
    if (is_target(callee)) {
      Focus& focus = focuses[callee];
      if (focus.call_sites.empty()) {
        const Target target = std::exchange(targets_[callee], {});
        focus = {.layers = target.layers,
                 .histogram = histogram_of(model_, plain_.durations_of(callee)),
                 .rhythm = target.starts.rhythm()};
      }
      focus.call_sites.push_back(
          {{model_.caller(site, below), sums.calls, sums.outermost, sums.untimed}, site});
    }
    if (is_target(below) && scope_.shows(callee)) {
      Relative& child = children[pair_key(below, callee)];
      child = {callee, child.calls + sums.calls, child.ticks + sums.as_child,
               child.untimed_calls + sums.untimed};
    }
  }
  for (const auto& [key, child] : children) focuses[high_of(key)].children.push_back(child);

  std::vector<Row> rows = plain_.take_rows();
  for (Row& row : rows) {
    if (!is_target(row.callee)) continue;
    Focus& focus = row.focus.emplace(std::move(focuses[row.callee]));
    std::ranges::sort(focus.children, {}, [](const Relative& child) {
      return std::tuple(~child.ticks, ~child.calls, child.callee);
    });
  }
  return rows;
}

}  // namespace sonde::analyze
