// Decides which call sites of one address space go bare; see agent/sampling.h.
//
// Every site begins timed, and is judged after each batch of its timed calls. So the recorder has
// seen the site's definition before any bare record of it, and knows whether its calls nest
// plainly. One that switches stacks or ends other calls stays timed, since threads must take turns
// with the fibers by the clock, and those other calls need their ends.
//
// A tail call shares its exit with the call that jumped. So it goes bare with that site, or not at
// all, and one that is slow keeps that site timed however rare it is.
#pragma once

#include <unordered_map>
#include <vector>

#include "abi/mailbox.h"
#include "abi/ring.h"
#include "capture/catalog.h"
#include "inject/procfs.h"

namespace sonde::capture {

class Sampler {
 public:
  // What holds for the whole recording.
  struct Rules {
    const Clock* clock = nullptr;
    bool has_kernel_events = false;
  };

  // Until then, or if every call is to be timed, it does nothing. All must outlive it.
  void open(const Rules& rules, Catalog& catalog, const inject::Memory& memory,
            abi::Mailbox& mailbox);
  [[nodiscard]] bool is_open() const { return catalog_ != nullptr; }
  // For a child that was forked when there were `count` sites.
  [[nodiscard]] Sampler first(size_t count) const;

  // What the agent has found that it can do.
  void allow(abi::Probes probes);
  // Has all calls timed from now on, because the kernel may run where no probe can tell. That
  // matters only if its events are recorded, or else if the process `has_tracepoints` of its own.
  void give_up(bool has_tracepoints);

  // `claim` is where the agent keeps that.
  void define(uint32_t site, FunctionId function, RunAddress claim, std::optional<uint32_t> jumper);
  void keep_timed(uint32_t site);

  // A call whose entry and exit were both timed.
  void saw(uint32_t site, Ticks start, Ticks end) {
    if (site >= uses_.size()) return;
    Use& use = uses_[site];
    if (use.calls == 0) use.since = start;
    use.ticks += end - start;
    if (++use.calls == batch_) [[unlikely]] {
      judge(site, end);
    }
  }
  void saw_tail_call(FunctionId function, Ticks start, Ticks end) {
    if (function >= tail_times_.size()) return;
    tail_times_[function].ticks += end - start;
    ++tail_times_[function].calls;
  }

 private:
  struct Times {
    uint64_t ticks = 0;
    uint64_t calls = 0;
  };
  enum class State : uint8_t { kTimed, kBare, kUnsure };
  struct Use {
    Ticks since;  // These three of the batch.
    uint64_t ticks = 0;
    uint32_t calls = 0;
    FunctionId function = 0;
    RunAddress claim;
    uint32_t leader = 0;  // The site that it goes with: itself, or the one that jumped.
    State state = State::kTimed;
    bool stays_timed = false;
  };

  void judge(uint32_t site, Ticks now);
  [[nodiscard]] bool jumps_to_slow(uint32_t leader, double tiny_ticks) const;
  [[nodiscard]] bool may_go_bare();
  void set(uint32_t leader, State state);
  void tell_agent(uint32_t site, State state);

  Rules rules_;
  Catalog* catalog_ = nullptr;
  const inject::Memory* memory_ = nullptr;
  uint32_t batch_ = 0;
  std::optional<abi::Probes> ability_;
  bool has_given_up_ = false;
  std::vector<Use> uses_;
  std::unordered_map<uint32_t, std::vector<uint32_t>> tail_calls_;  // By leader.
  std::vector<Times> tail_times_;                                   // By function.
};

}  // namespace sonde::capture
