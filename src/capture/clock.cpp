#include "capture/clock.h"

#include <algorithm>
#include <array>
#include <bit>

#include "base/nanoseconds.h"
#include "inject/counter.h"

namespace sonde::capture {

Ticks Clock::now() const { return is_kernels_ ? Ticks{raw_clock_ns()} : inject::read_counter(); }

// The tightest of a few tries, since an interrupt may fall into one.
Clock::Reading Clock::read_both() const {
  if (is_kernels_) {
    const uint64_t ns = raw_clock_ns();
    return {{ns}, ns};
  }
  Reading best;
  uint64_t tightest = UINT64_MAX;
  for (int attempt = 0; attempt < 3; ++attempt) {
    const Ticks before = inject::read_counter();
    const uint64_t ns = raw_clock_ns();
    const uint64_t spread = inject::read_counter() - before;
    if (spread >= tightest) continue;
    tightest = spread;
    best = {before + spread / 2, ns};
  }
  return best;
}

// Some counters move in steps of many ticks, give or take one. That shows as gaps among the lengths
// of short intervals.
uint64_t Clock::measure_step() const {
  std::array<uint64_t, 256> lengths{};
  for (size_t i = 0; i < lengths.size(); ++i) {
    const Ticks before = now();
    for (size_t spin = 0; spin < i; ++spin) asm volatile("");
    lengths[i] = now() - before;
  }
  std::ranges::sort(lengths);
  constexpr uint64_t kJitter = 2;
  uint64_t step = UINT64_MAX;
  for (size_t i = 1, cluster = 0; i < lengths.size() * 3 / 4; ++i) {
    if (lengths[i] - lengths[cluster] <= kJitter) continue;
    if (lengths[i] - lengths[i - 1] <= kJitter) return 1;
    step = std::min(step, lengths[i] - lengths[cluster]);
    cluster = i;
  }
  return step == UINT64_MAX ? 1 : step;
}

Clock::Clock(bool prefers_kernels, trace::Timing timing)
    : is_kernels_(prefers_kernels || !inject::counter_is_usable()),
      timing_(timing),
      first_(read_both()),
      step_(measure_step()) {
  constexpr double kLargestGrainNs = 4;
  read();
  const uint64_t grain = std::bit_floor(static_cast<uint64_t>(kLargestGrainNs * ticks_per_ns_));
  if (grain > step_) step_ = grain_ = grain;
}

Clock::Reading Clock::read() {
  latest_ = read_both();
  if (latest_.ns > first_.ns && latest_.ticks > first_.ticks) {
    ticks_per_ns_ = static_cast<double>(latest_.ticks - first_.ticks) /
                    static_cast<double>(latest_.ns - first_.ns);
  }
  return latest_;
}

trace::Clock Clock::record(const ProbeCosts& costs) const {
  return {.ns_per_tick = ns_per_tick(),
          .resolution_ns = static_cast<double>(step_) / ticks_per_ns_,
          .probe_ns = costs.call / ticks_per_ns_,
          .syscall_probe_ns = costs.syscall / ticks_per_ns_,
          .bare_probe_ns = (costs.bare_call > 0 ? costs.bare_call : costs.call) / ticks_per_ns_,
          .timing = timing_};
}

}  // namespace sonde::capture
