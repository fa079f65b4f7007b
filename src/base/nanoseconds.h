// Whole nanoseconds, from the kernel's clocks and from arithmetic.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <ctime>

namespace sonde {

constexpr int64_t nanoseconds(const timespec& time) {
  return int64_t{time.tv_sec} * 1'000'000'000 + time.tv_nsec;
}

inline int64_t read_clock(clockid_t clock) {
  timespec time{};
  clock_gettime(clock, &time);
  return nanoseconds(time);
}

// The clock of perf's events, against which the CPU's counter is measured.
inline uint64_t raw_clock_ns() { return static_cast<uint64_t>(read_clock(CLOCK_MONOTONIC_RAW)); }

// Saturates, because a malformed trace may hold any time.
inline uint64_t rounded(double time) {
  return static_cast<uint64_t>(std::round(std::clamp(time, 0.0, 9e18)));
}

}  // namespace sonde
