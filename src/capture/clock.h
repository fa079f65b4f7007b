// The recording's clock: the CPU's counter, which the agent reads, measured against
// CLOCK_MONOTONIC_RAW, which the kernel's events carry. Without a counter, it is that clock itself.
#pragma once

#include <cstdint>

#include "base/units.h"
#include "trace/records.h"

namespace sonde::capture {

// What one entry or one exit adds, in ticks; 0 if it is not known. That of a call is measured last.
struct ProbeCosts {
  double call = 0;
  double syscall = 0;
  double bare_call = 0;
};

class Clock {
 public:
  struct Reading {
    Ticks ticks;
    uint64_t ns = 0;
  };

  explicit Clock(bool prefers_kernels = false, trace::Timing timing = trace::Timing::kEvery);

  [[nodiscard]] bool is_kernels() const { return is_kernels_; }
  [[nodiscard]] trace::Timing timing() const { return timing_; }
  [[nodiscard]] double ns_per_tick() const { return 1 / ticks_per_ns_; }
  [[nodiscard]] Ticks now() const;

  // Each reading also refines the conversion.
  Reading read();

  // Right to a few tens of nanoseconds for any moment since the start, which is less than it takes
  // to enter the kernel. So kernel events fall between the right calls.
  [[nodiscard]] Ticks ticks_at(uint64_t ns) const {
    const auto ago = static_cast<double>(static_cast<int64_t>(latest_.ns - ns)) * ticks_per_ns_;
    return latest_.ticks - static_cast<uint64_t>(static_cast<int64_t>(ago));
  }

  [[nodiscard]] uint64_t ns_at(Ticks time) const {
    const auto ago =
        static_cast<double>(static_cast<int64_t>(latest_.ticks - time)) / ticks_per_ns_;
    return latest_.ns - static_cast<uint64_t>(static_cast<int64_t>(ago));
  }

  // The times of calls are rounded down to this power of two. The last few nanoseconds of a fine
  // counter are noise, and would take more room in the trace than all else.
  [[nodiscard]] uint64_t grain() const { return grain_; }

  [[nodiscard]] Ticks origin() const { return first_.ticks; }
  [[nodiscard]] trace::Clock record(const ProbeCosts& costs) const;

 private:
  [[nodiscard]] Reading read_both() const;
  [[nodiscard]] uint64_t measure_step() const;

  bool is_kernels_;
  trace::Timing timing_;
  Reading first_;
  Reading latest_;
  double ticks_per_ns_ = 1;
  uint64_t step_ = 1;
  uint64_t grain_ = 1;
};

}  // namespace sonde::capture
