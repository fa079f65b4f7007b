// How regularly a function starts: the times from one start to the next in the same thread, as the
// clock gave them.
#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>

#include "base/units.h"
#include "trace/reduced.h"

namespace sonde::calls {

struct Rhythm {
  uint64_t period = 0;  // The mean.
  uint64_t shortest = 0;
  uint64_t longest = 0;

  // The furthest that any one is from the period.
  [[nodiscard]] uint64_t jitter() const { return std::max(longest - period, period - shortest); }
};

class Starts {
 public:
  // A thread's starts must come together and in order. Leave out those inside a recursion.
  void add(trace::ThreadId thread, Ticks time) {
    if (thread_ == thread && time >= last_) {
      const uint64_t interval = time - last_;
      add({1, interval, interval, interval});
    }
    thread_ = thread;
    last_ = time;
  }

  // As a reduced trace stores them.
  void add(const trace::Intervals& more) {
    intervals_ += more.count;
    sum_ += more.sum;
    shortest_ = std::min(shortest_, more.shortest);
    longest_ = std::max(longest_, more.longest);
  }
  [[nodiscard]] trace::Intervals intervals() const {
    return {intervals_, sum_, shortest_, longest_};
  }

  // Nothing unless some thread started it twice.
  [[nodiscard]] std::optional<Rhythm> rhythm() const {
    if (intervals_ == 0) return std::nullopt;
    return Rhythm{std::clamp((sum_ + intervals_ / 2) / intervals_, shortest_, longest_), shortest_,
                  longest_};
  }

 private:
  std::optional<trace::ThreadId> thread_;
  Ticks last_;
  uint64_t intervals_ = 0;
  uint64_t sum_ = 0;
  uint64_t shortest_ = UINT64_MAX;
  uint64_t longest_ = 0;
};

}  // namespace sonde::calls
