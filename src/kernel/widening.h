// Spares a program that starts many threads the cost of inheriting tracepoints.
//
// The kernel copies each event of each CPU for every new thread, and takes some 10 µs for a
// tracepoint's: 0.6 ms a thread with two CPUs, and 20 ms with 64. Events that watch whole CPUs need
// no copies. But they slow other processes, and share the rings with what those do. So the events
// are widened only once inheriting them has proved dear, and then for good.
//
// For a moment both kinds are open, and each hit of a tracepoint writes two records. A ring changes
// over at a context switch, which cannot fall between the two, or else when that moment ends.
#pragma once

#include <algorithm>
#include <cstdint>

#include "kernel/event.h"

namespace sonde::kernel {

// Tells when the time has come.
class InheritanceCost {
 public:
  // `events` is how many are copied.
  void add_birth(uint64_t time_ns, size_t events) {
    const uint64_t forgiven_ns = (time_ns - std::min(time_ns, last_ns_)) / kTolerableShare;
    owed_ns_ = owed_ns_ - std::min(owed_ns_, forgiven_ns) + events * kNsPerEvent;
    last_ns_ = time_ns;
  }
  [[nodiscard]] bool is_too_high() const { return owed_ns_ > kMostOwedNs; }

 private:
  static constexpr uint64_t kNsPerEvent = 10'000;
  static constexpr uint64_t kTolerableShare = 50;  // One part in so many of the time.
  static constexpr uint64_t kMostOwedNs = 5'000'000;

  uint64_t last_ns_ = 0;
  uint64_t owed_ns_ = 0;
};

// Chooses the records of one ring.
class Changeover {
 public:
  static constexpr uint64_t kOverlapNs = 2'000'000;

  // From that time on, and for kOverlapNs, both kinds are open.
  void begin(uint64_t time_ns) { begin_ns_ = time_ns; }

  bool admits(const Event& event) {
    if (begin_ns_ != 0 && event.time_ns > begin_ns_) {
      is_over_ |= event.kind == Kind::kRunning || event.time_ns > begin_ns_ + kOverlapNs;
    }
    return event.reach != (is_over_ ? Reach::kInherited : Reach::kWholeCpu);
  }

 private:
  uint64_t begin_ns_ = 0;
  bool is_over_ = false;
};

}  // namespace sonde::kernel
