// Takes the probes' cost out of the calls' times.
//
// A probe reads the clock somewhere in its middle, so a call's self time holds one probe of its
// own, and one more for each call that it makes. But the clock's steps are about as long as a
// probe: a short call is measured as nothing, or as a whole step. To cut each call off at zero
// would keep all of the errors upwards and drop those downwards. So what a call is too short to pay
// stays as a debt of its site, for the next call from there. Sums come out right, and yet no call
// is negative or shorter than its children.
//
// A debt is held to a few steps, or else the one slow call would pay for a million fast ones. What
// is over that was on the other side of the clock's reading, and goes to the caller.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <vector>

#include "trace/columns.h"

namespace sonde::calls {

enum class Probing : uint8_t {
  kNone,      // A kernel event.
  kSyscall,   // At its entry and its exit, with probes of another cost.
  kCall,      // At its entry and its exit.
  kTailCall,  // At its entry. Its chain shares one exit.
};

// Costs are in 256ths of a tick, since a slow counter's tick is longer than a probe.
class ProbeAccount {
 public:
  static constexpr unsigned kFractionBits = 8;
  static constexpr unsigned kBoth = 2 * trace::kTimedCost;

  ProbeAccount(const trace::Clock& clock, Probing probing) {
    constexpr double kMostStepsOwed = 4;
    const auto cost_of = [&](double ns) {
      return static_cast<uint32_t>(
          std::lround(std::min(ns / clock.ns_per_tick * (1 << kFractionBits), 1e9)));
    };
    own_ = probing == Probing::kNone
               ? 0
               : cost_of(probing == Probing::kSyscall ? clock.syscall_probe_ns : clock.probe_ns);
    callers_ = probing == Probing::kTailCall ? 0 : own_;
    most_debt_ = cost_of(kMostStepsOwed *
                         std::max({clock.resolution_ns, clock.ns_per_tick, clock.probe_ns}));
  }

  // Returns the ticks to take out of a call's `self` time. `owed` is what its children left to it,
  // and `probes` is what its entry and its exit cost, each trace::kTimedCost at most.
  uint64_t settle(uint64_t self, uint64_t owed, unsigned probes, uint64_t& caller_owes) {
    const uint64_t own = uint64_t{own_} * probes / kBoth;
    const uint64_t due = owed + own + debt_;
    const uint64_t paid = std::min(due >> kFractionBits, self);
    const uint64_t unpaid = due - (paid << kFractionBits);
    const uint64_t debt = std::min<uint64_t>(unpaid, most_debt_);
    debt_ = static_cast<uint32_t>(debt);
    caller_owes += uint64_t{callers_} * probes / kBoth + std::min(unpaid - debt, own);
    return paid;
  }

 private:
  uint32_t own_;
  uint32_t callers_;
  uint32_t most_debt_;
  uint32_t debt_ = 0;
};

}  // namespace sonde::calls
