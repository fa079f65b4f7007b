// Adds a Focus to the rows of the targets, which for the page are all functions. Like the plain
// profiler, it counts in a slot of the site for as long as the function below stays the same.
#pragma once

#include "analyze/profiler.h"
#include "analyze/site_counts.h"

namespace sonde::analyze {

class FocusProfiler : public calls::Visitor {
  struct Target {
    uint64_t open = 0;
    // Grows by the time of each call, less what the calls inside it have added. Its growth during a
    // child is the time that the child spent back in this function.
    uint64_t covered = 0;
    LayerTicks layers{};  // While it is open, less what layers_ held at the entry.
    calls::Starts starts;
  };

 public:
  struct Data {
    Profiler::Data plain;
    Target* target;
    uint64_t own_covered;     // Of `target`, at the entry.
    uint64_t parent_covered;  // Of the parent's.
    uint64_t calls;
  };

  // The focus of every function has no rhythm.
  explicit FocusProfiler(const Scope& scope, bool of_every_function = false);

  void begin_thread(const trace::Thread& thread) {
    plain_.begin_thread(thread);
    thread_ = thread.id;
  }

  void enter(Data& call, const Data& parent, const calls::Entry& entry) {
    plain_.enter(call.plain, parent.plain, entry);
    call.calls = entry.calls();
    if (parent.target != nullptr) call.parent_covered = parent.target->covered;
    Target* const target = call.target = slots_[entry.site].target;
    if (target == nullptr) return;
    call.own_covered = target->covered;
    if (target->open++ > 0) return;
#pragma GCC unroll 4
    for (size_t layer = 0; layer < kLayers.size(); ++layer) target->layers[layer] -= layers_[layer];
    if (times_starts_ && entry.counted) target->starts.add(thread_, entry.time);
  }

  void leave(const Data& call, const Data& parent, const calls::Exit& exit) {
    plain_.leave(call.plain, parent.plain, exit);
    Slot& slot = slots_[exit.site];
    layers_[static_cast<size_t>(slot.layer)] += exit.self_ticks;
    Target* const target = call.target;
    if (target == nullptr && parent.target == nullptr) return;
    if (slot.below != parent.plain.totals) [[unlikely]] {
      change_below(exit.site, parent.plain);
    }
    slot.sums.calls += call.calls;
    slot.sums.exits += exit.summed;
    slot.sums.untimed += exit.untimed_calls;
    if (target != nullptr) {
      target->covered = call.own_covered + exit.ticks;
      if (--target->open == 0) {
        slot.sums.outermost += exit.ticks;
#pragma GCC unroll 4
        for (size_t layer = 0; layer < kLayers.size(); ++layer) {
          target->layers[layer] += layers_[layer];
        }
      }
    }
    if (parent.target != nullptr) {
      slot.sums.as_child += exit.ticks - (parent.target->covered - call.parent_covered);
    }
  }

  void lengths(const trace::CallLengths& record, const trace::Spread& whole) {
    plain_.lengths(record, whole);
  }

  void starts(const trace::StartTimes& record) {
    if (Target* target = slots_[record.site].target) target->starts.add(record.intervals);
  }

  // Of the calls to and from targets, without their times. It must come before take_rows().
  std::vector<SiteCount> site_counts();
  std::vector<Row> take_rows();

 private:
  struct Sums {
    uint64_t calls = 0;
    uint64_t exits = 0;
    uint64_t untimed = 0;
    uint64_t outermost = 0;  // Their part of the callee's total,
    uint64_t as_child = 0;   // and of that of the function below.
  };
  struct alignas(64) Slot {
    Target* target = nullptr;
    const void* below = nullptr;  // Its totals in plain_; `this` while the slot is not in use.
    Sums sums;                    // For that function, and not yet in edges_.
    CalleeId below_id = kNoCallee;
    Layer layer = Layer::kUser;
  };

  void change_below(SiteId site, const Profiler::Data& below);
  void book(SiteId site);
  void book_used_sites();

  const Scope& scope_;
  const Model& model_;
  Profiler plain_;
  bool of_every_function_;
  bool times_starts_;
  trace::ThreadId thread_ = 0;
  std::vector<Target> targets_;  // By callee.
  std::vector<Slot> slots_;
  std::vector<SiteId> used_sites_;
  std::map<uint64_t, Sums> edges_;  // By site and the function below.
  LayerTicks layers_{};             // The self time of all calls that have ended.
};

}  // namespace sonde::analyze
