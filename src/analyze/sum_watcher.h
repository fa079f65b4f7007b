// Replaces a Watch's figures, which are of the calls that a reduced trace kept, by those of all.
#pragma once

#include "analyze/watch.h"

namespace sonde::analyze {

// It hears what calls::Sums plays of the watched function.
class SumWatcher {
 public:
  explicit SumWatcher(Watch& watch);

  [[nodiscard]] bool is_inside() const { return depth_ > 0; }
  void enter(const trace::ThreadEvents* thread, const calls::Entry& entry);
  void leave(const calls::Exit& exit);
  void add(const trace::CallLengths& lengths);
  void add(const trace::StartTimes& starts);
  void finish();

 private:
  [[nodiscard]] Readings calls_from(uint64_t ticks) const;

  Watch& watch_;
  Watch::Summed& summed_;
  uint64_t depth_ = 0;
  calls::Durations with_pauses_;
  calls::Durations stalled_;
  std::optional<trace::ThreadId> last_thread_;
};

}  // namespace sonde::analyze
