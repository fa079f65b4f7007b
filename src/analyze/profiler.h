// This is the loop that `report` spends its time in. An entry touches its site's slot and a return
// its callee's totals, and neither looks anything up: a site nearly always has the same caller as
// last time, so its slot counts for that one, and the table of all edges hears only of changes.
// The same goes for the user function that a site's self time is a cost of.
#pragma once

#include <algorithm>
#include <unordered_map>

#include "analyze/profile.h"
#include "calls/durations.h"

namespace sonde::analyze {

class Profiler : public calls::Visitor {
  struct alignas(64) Totals {  // What a plain call touches is in its first cache line.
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
    totals.untimed += exit.untimed_calls;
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

}  // namespace sonde::analyze
