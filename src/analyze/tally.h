// What one pass over a trace keeps of a function, so that a second can go straight to the few calls
// worth a look: its statistics, its slowest calls, and a random sample that holds typical ones.
#pragma once

#include <vector>

#include "analyze/model.h"
#include "calls/durations.h"
#include "calls/replay.h"

namespace sonde::analyze {

// Enough to find a call again.
struct Call {
  const trace::ThreadEvents* thread = nullptr;
  calls::Window span;
  // Among the function's calls in its thread, from 1. It is 0 if a fiber resumed the call, and then
  // `span` is only the last part.
  uint64_t ordinal = 0;
  uint64_t ticks = 0;
  uint64_t pause = 0;   // The tracer's, which `ticks` leaves out.
  uint64_t idle = 0;    // The part of `ticks` spent asleep or waiting, if that was measured.
  uint64_t weight = 0;  // By which a Top ranks it.
  bool unfinished = false;

  [[nodiscard]] uint64_t took() const { return ticks + pause; }
};

// The fewest ticks that the model shows as `ns` or more.
uint64_t least_ticks(const Model& model, uint64_t ns);

// The tracer's pauses inside a call that was timed.
inline uint64_t pause_in(Ticks start, const calls::Exit& exit) {
  return exit.time - start - exit.ticks - exit.probe_ticks;
}

// The heaviest calls of those that weigh at least `least`.
class Top {
 public:
  Top(size_t room, uint64_t least) : least_(least), room_(room) {}

  [[nodiscard]] bool wants(uint64_t weight) const { return weight >= least_; }
  void add(Call call, uint64_t weight);
  [[nodiscard]] bool full() const { return heap_.size() == room_; }
  [[nodiscard]] std::vector<Call> sorted() const;  // Heaviest first.

 private:
  uint64_t least_;
  size_t room_;
  std::vector<Call> heap_;
};

class Series {
 public:
  // Keeps the `room` slowest of the calls that take at least `least`.
  Series(size_t room, uint64_t least) : least_(least), slowest_(room, least) {}

  void add(uint64_t ticks, uint64_t pause, const auto& make_call) {
    durations_.add(ticks);
    if (--until_sample_ == 0 || ticks + pause >= least_) [[unlikely]] {
      slow_calls_ += ticks + pause >= least_ ? 1 : 0;
      if (until_sample_ == 0 || slowest_.wants(ticks + pause)) keep(make_call());
    }
  }

  [[nodiscard]] const calls::Durations& durations() const { return durations_; }
  [[nodiscard]] uint64_t slow_calls() const { return slow_calls_; }  // Also those not kept.
  [[nodiscard]] const Top& slowest() const { return slowest_; }
  [[nodiscard]] const std::vector<Call>& samples() const { return samples_; }
  // A few calls from the middle of those that take less than `limit`, or else of all.
  [[nodiscard]] std::vector<Call> typical(uint64_t limit) const;

 private:
  [[gnu::noinline]] void keep(const Call& call);

  uint64_t until_sample_ = 1;
  uint64_t least_;
  calls::Durations durations_;
  uint64_t slow_calls_ = 0;
  Top slowest_;
  uint64_t sampled_at_ = 1;  // The number of calls at the next sample.
  uint64_t random_ = 1;
  std::vector<Call> samples_;
};

// A recursion's inner calls are kept apart, since its outermost call is always slower than they.
class Tally {
 public:
  Tally(size_t room, uint64_t least) : series_{{room, least}, {room, least}} {}

  // Returns the call's ordinal.
  uint64_t enter(const trace::ThreadEvents* thread, bool counted) {
    ++depth_;
    if (thread != thread_) [[unlikely]] {
      thread_ = thread;
      ++threads_;
      earlier_calls_ += std::exchange(ordinal_, 0);
    }
    return counted ? ++ordinal_ : 0;
  }

  // Only calls whose whole length is known go into a series.
  void leave(Ticks start, uint64_t ordinal, const calls::Exit& exit, uint64_t idle = 0) {
    --depth_;
    if (!exit.whole) return;
    series_[depth_ == 0 ? 0 : 1].add(exit.whole_ticks, pause_in(start, exit),
                                     [&] { return call_of(start, ordinal, exit, idle); });
  }

  [[nodiscard]] Call call_of(Ticks start, uint64_t ordinal, const calls::Exit& exit,
                             uint64_t idle = 0) const {
    return {.thread = thread_,
            .span = {start, exit.time},
            .ordinal = ordinal,
            .ticks = exit.whole_ticks,
            .pause = exit.whole ? pause_in(start, exit) : 0,
            .idle = idle,
            .unfinished = exit.ending == calls::Ending::kOpen};
  }

  [[nodiscard]] uint32_t depth() const { return depth_; }
  [[nodiscard]] uint64_t calls() const { return earlier_calls_ + ordinal_; }
  [[nodiscard]] uint32_t threads() const { return threads_; }
  [[nodiscard]] bool in_one_thread() const { return threads_ == 1; }
  [[nodiscard]] const Series& outermost() const { return series_[0]; }
  [[nodiscard]] const Series& inner() const { return series_[1]; }

 private:
  const trace::ThreadEvents* thread_ = nullptr;
  uint64_t ordinal_ = 0;
  uint32_t depth_ = 0;
  uint32_t threads_ = 0;
  Series series_[2];
  uint64_t earlier_calls_ = 0;  // In other threads.
};

}  // namespace sonde::analyze
