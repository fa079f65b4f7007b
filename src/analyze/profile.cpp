// This is the loop that `report` spends its time in. An entry touches its site's slot and a return
// its callee's totals, and neither looks anything up: a site nearly always has the same caller as
// last time, so its slot counts for that one, and the table of all edges hears only of changes.
// The same goes for the user function that a site's self time is a cost of.
#include "analyze/profile.h"

#include <algorithm>
#include <unordered_map>

#include "calls/durations.h"

namespace sonde::analyze {
namespace {

uint64_t pair_key(uint32_t high, uint32_t low) { return uint64_t{high} << 32 | low; }
uint32_t high_of(uint64_t key) { return static_cast<uint32_t>(key >> 32); }
uint32_t low_of(uint64_t key) { return static_cast<uint32_t>(key); }

class Profiler : public calls::Visitor {
  struct Totals {
    uint64_t total = 0;
    uint64_t open = 0;  // Its frames on the stack.
    calls::Durations durations;
    uint64_t untimed = 0;
    uint64_t threads = 0;
    const trace::Thread* last_thread = nullptr;
  };

 public:
  struct Data {
    Totals* totals;  // Null at the bottom.
    Totals* payer;   // Of the nearest user function, if there is one.
  };

  explicit Profiler(const Scope& scope)
      : model_(scope.model()), totals_(model_.callees().size()), row_of_(totals_.size()) {
    slots_.reserve(model_.callee_of_site().size());
    for (const CalleeId id : model_.callee_of_site()) {
      const Callee& callee = model_.callee(id);
      // To wait for an OpenMP team is no cost: the time is in the work of the others.
      const bool waits = is_openmp_fork(callee.name) || is_openmp_barrier(callee.name);
      Totals* const own = callee.layer == Layer::kUser ? &totals_[id] : nullptr;
      slots_.push_back(
          {.totals = &totals_[id], .parent = unused(), .own_payer = waits ? unused() : own});
    }
  }

  void begin_thread(const trace::Thread& thread) {
    book_used_sites();
    thread_ = &thread;
  }

  void enter(Data& call, const Data& parent, const calls::Entry& entry) {
    Slot& slot = slots_[entry.site];
    if (slot.parent != parent.totals) [[unlikely]] {
      change_parent(entry.site, parent.totals);
    }
    slot.calls += entry.calls();
    call.totals = slot.totals;
    Totals* const inherited = parent.payer;  // Loaded first, so that the choice takes no branch.
    call.payer = __builtin_expect_with_probability(slot.own_payer != nullptr, true, 0.5)
                     ? slot.own_payer
                     : inherited;
    ++call.totals->open;
  }

  void leave(const Data& call, const Data& /*parent*/, const calls::Exit& exit) {
    Slot& slot = slots_[exit.site];
    if (slot.payer != call.payer) [[unlikely]] {
      change_payer(slot, call.payer);
    }
    slot.self += exit.self_ticks;
    slot.exits += exit.summed;
    Totals& totals = *call.totals;
    totals.total += --totals.open == 0 ? exit.ticks : 0;
    totals.untimed += exit.untimed_calls();
    if (exit.whole) totals.durations.add(exit.whole_ticks);
  }

  void lengths(const trace::CallLengths& record, const trace::Spread& whole) {
    slots_[record.site].totals->durations.add(whole);
  }

  [[nodiscard]] CalleeId callee_of(const Data& call) const {
    return call.totals == nullptr ? kNoCallee : static_cast<CalleeId>(call.totals - totals_.data());
  }

  [[nodiscard]] const calls::Durations& durations_of(CalleeId id) const {
    return totals_[id].durations;
  }

  // Gives all rows, and starts afresh, in time that depends only on what ran.
  std::vector<Row> take_rows() {
    std::vector<Row> rows;
    book_used_sites();
    rows.reserve(used_callees_.size());
    for (const CalleeId id : used_callees_) {
      row_of_[id] = rows.size();
      const Totals totals = std::exchange(totals_[id], {});
      rows.push_back({.callee = id,
                      .untimed_calls = totals.untimed,
                      .total = totals.total,
                      .distribution = summarise(totals.durations),
                      .threads = totals.threads});
    }
    for (const auto& [key, part] : costs_) {
      rows[row_of_[high_of(key)]].self += part.ticks;
      if (low_of(key) == kNoCallee || model_.callee(high_of(key)).name == kPreempted) continue;
      Row& payer = rows[row_of_[low_of(key)]];
      payer.cost += part.ticks;
      if (part.ticks > 0) payer.cost_parts.push_back({high_of(key), part.calls, part.ticks});
    }
    for (const auto& [key, calls] : edges_) {
      Row& row = rows[row_of_[high_of(key)]];
      row.calls += calls;
      if (low_of(key) != kNoCallee) row.parents.push_back({low_of(key), calls});
    }
    used_callees_.clear();
    edges_ = Edges();
    costs_ = Costs();
    return rows;
  }

 private:
  using Edges = std::unordered_map<uint64_t, uint64_t>;
  using Costs = std::unordered_map<uint64_t, Relative>;

  struct alignas(64) Slot {
    Totals* totals;
    Totals* parent;
    uint64_t calls = 0;  // From that parent, and not yet in edges_.
    Totals* payer = nullptr;
    uint64_t self = 0;  // For that payer, and not yet in costs_.
    uint64_t exits = 0;
    Totals* own_payer = nullptr;  // Null to take the parent's; unused() for none.
  };

  // No frame has these totals, so a slot with them as its parent takes the slow path first.
  Totals* unused() { return &totals_[kNoCallee]; }

  [[gnu::noinline]] void change_parent(SiteId site, Totals* parent) {
    if (slots_[site].parent == unused()) {
      used_sites_.push_back(site);
      Totals& totals = *slots_[site].totals;
      if (totals.threads == 0) used_callees_.push_back(callee_of({&totals}));
      if (std::exchange(totals.last_thread, thread_) != thread_) ++totals.threads;
    }
    book(site);
    slots_[site].parent = parent;
  }

  [[gnu::noinline]] void change_payer(Slot& slot, Totals* payer) {
    if (slot.exits > 0) {
      Relative& part = costs_[pair_key(callee_of({slot.totals}), callee_of({slot.payer}))];
      part.calls += std::exchange(slot.exits, 0);
      part.ticks += std::exchange(slot.self, 0);
    }
    slot.payer = payer;
  }

  void book_used_sites() {
    for (const SiteId site : used_sites_) {
      book(site);
      change_payer(slots_[site], nullptr);
      slots_[site].parent = unused();
    }
    used_sites_.clear();
  }

  void book(SiteId site) {
    Slot& slot = slots_[site];
    if (slot.calls == 0) return;
    const CalleeId caller = model_.caller(site, callee_of({slot.parent}));
    edges_[pair_key(callee_of({slot.totals}), caller)] += std::exchange(slot.calls, 0);
  }

  const Model& model_;
  std::vector<Totals> totals_;
  std::vector<size_t> row_of_;  // May be stale.
  std::vector<Slot> slots_;
  const trace::Thread* thread_ = nullptr;
  std::vector<SiteId> used_sites_;  // By this thread.
  std::vector<CalleeId> used_callees_;
  Costs costs_;  // By callee and payer.
  Edges edges_;  // Calls, by callee and caller.
};

// Adds a Focus to the rows of the targets.
class FocusProfiler : public calls::Visitor {
  struct Target {
    uint64_t open = 0;
    // Grows by the time of each call, less what the calls inside it have added. Its growth during a
    // child is the time that the child spent back in this function.
    uint64_t covered = 0;
    LayerTicks layers_at_entry{};
    LayerTicks layers{};
    std::unordered_map<uint64_t, Relative> call_sites;  // By site and caller.
    std::unordered_map<CalleeId, Relative> children;
    calls::Starts starts;
  };

 public:
  struct Data {
    Profiler::Data plain;
    Target* target;
    uint64_t own_covered;     // Of `target`, at the entry.
    uint64_t parent_covered;  // Of the parent's.
    bool counted;
  };

  explicit FocusProfiler(const Scope& scope) : scope_(scope), model_(scope.model()), plain_(scope) {
    for (const CalleeId id : model_.callee_of_site()) {
      sites_.push_back({model_.callee(id).layer, scope.is_target(id)});
    }
  }

  void begin_thread(const trace::Thread& thread) {
    plain_.begin_thread(thread);
    thread_ = thread.id;
  }

  void enter(Data& call, const Data& parent, const calls::Entry& entry) {
    plain_.enter(call.plain, parent.plain, entry);
    call.counted = entry.counted;
    call.target = nullptr;
    if (parent.target != nullptr) call.parent_covered = parent.target->covered;
    if (sites_[entry.site].is_target) enter_target(call, entry.time);
  }

  void leave(const Data& call, const Data& parent, const calls::Exit& exit) {
    plain_.leave(call.plain, parent.plain, exit);
    layers_[static_cast<size_t>(sites_[exit.site].layer)] += exit.self_ticks;
    if (call.target != nullptr || parent.target != nullptr) leave_near_target(call, parent, exit);
  }

  void lengths(const trace::CallLengths& record, const trace::Spread& whole) {
    plain_.lengths(record, whole);
  }

  void starts(const trace::StartTimes& record) {
    const auto target = targets_.find(model_.callee_of_site()[record.site]);
    if (target != targets_.end()) target->second.starts.add(record.intervals);
  }

  std::vector<Row> take_rows() {
    std::unordered_map<CalleeId, Focus> focuses;
    for (const auto& [id, target] : targets_) focuses.emplace(id, focus_of(id, target));
    std::vector<Row> rows = plain_.take_rows();
    for (Row& row : rows) {
      if (scope_.is_target(row.callee)) row.focus = std::move(focuses[row.callee]);
    }
    targets_.clear();
    return rows;
  }

 private:
  struct SiteFacts {
    Layer layer;
    bool is_target;
  };

  [[gnu::noinline]] void enter_target(Data& call, Ticks time) {
    Target& target = targets_[plain_.callee_of(call.plain)];
    call.target = &target;
    call.own_covered = target.covered;
    if (target.open++ > 0) return;
    target.layers_at_entry = layers_;
    if (call.counted && !scope_.uses_statistics()) target.starts.add(thread_, time);
  }

  [[gnu::noinline]] void leave_near_target(const Data& call, const Data& parent,
                                           const calls::Exit& exit) {
    const auto count = [&](Relative& relative) {
      relative.calls += call.counted ? exit.summed : 0;
      relative.untimed_calls += exit.untimed_calls();
    };
    if (Target* target = call.target) {
      const CalleeId caller = model_.caller(exit.site, plain_.callee_of(parent.plain));
      Relative& site = target->call_sites[pair_key(exit.site, caller)];
      count(site);
      target->covered = call.own_covered + exit.ticks;
      if (--target->open == 0) {
        site.ticks += exit.ticks;
        for (size_t layer = 0; layer < layers_.size(); ++layer) {
          target->layers[layer] += layers_[layer] - target->layers_at_entry[layer];
        }
      }
    }
    if (Target* target = parent.target) {
      Relative& child = target->children[plain_.callee_of(call.plain)];
      count(child);
      child.ticks += exit.ticks - (target->covered - call.parent_covered);
    }
  }

  [[nodiscard]] Focus focus_of(CalleeId callee, const Target& target) const {
    Focus focus{.layers = target.layers,
                .histogram = histogram_of(model_, plain_.durations_of(callee)),
                .rhythm = target.starts.rhythm()};
    for (const auto& [key, site] : target.call_sites) {
      focus.call_sites.push_back(
          {{low_of(key), site.calls, site.ticks, site.untimed_calls}, high_of(key)});
    }
    for (const auto& [id, child] : target.children) {
      if (scope_.shows(id))
        focus.children.push_back({id, child.calls, child.ticks, child.untimed_calls});
    }
    std::ranges::sort(focus.children, {}, [](const Relative& child) {
      return std::tuple(~child.ticks, ~child.calls, child.callee);
    });
    return focus;
  }

  const Scope& scope_;
  const Model& model_;
  Profiler plain_;
  trace::ThreadId thread_ = 0;
  std::vector<SiteFacts> sites_;
  std::unordered_map<CalleeId, Target> targets_;
  LayerTicks layers_{};  // The self time of all calls that have ended.
};

void set_rows(const Scope& scope, std::vector<Row> rows, Profile& profile) {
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
}

template <typename P>
void profile_groups(const Scope& scope, const std::function<void(const Profile&)>& use) {
  P profiler(scope);
  bool any = false;
  scope.sum_groups(profiler, [&](const calls::Threads& group, const calls::ThreadTimes& times) {
    Profile profile{.threads = group, .times = times};
    set_rows(scope, profiler.take_rows(), profile);
    if (scope.has_function() && profile.rows.empty()) return;
    any = true;
    use(profile);
  });
  if (!any && scope.has_function()) scope.fail_not_called();
}

}  // namespace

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
