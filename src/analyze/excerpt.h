// Plays only those chunks of a trace that hold some stretches of time.
#pragma once

#include <map>
#include <vector>

#include "analyze/scope.h"

namespace sonde::analyze {

// The calls that begin in a stretch are complete. Those that began before it may be missing.
class Excerpt {
 public:
  // Both ends of `span` are included.
  void add(const trace::ThreadEvents& thread, calls::Window span);

  // A visitor gets copies of the threads, which it can tell by their ids.
  template <typename V>
  calls::ThreadTimes play(const Scope& scope, V& visitor,
                          calls::Window window = calls::kAllTime) const {
    const std::vector<trace::ThreadEvents> copies = cut_threads();
    calls::Threads threads;
    for (const trace::ThreadEvents& copy : copies) {
      if (!calls::chunks_until(copy, window).empty()) threads.push_back(&copy);
    }
    calls::Replay replay(scope.model().reader(), scope.roles(), threads, window, visitor);
    calls::ThreadTimes times;
    for (const trace::ThreadEvents* thread : threads) times += replay.play(*thread);
    return times;
  }

 private:
  [[nodiscard]] std::vector<trace::ThreadEvents> cut_threads() const;

  std::map<const trace::ThreadEvents*, std::vector<bool>> chosen_;  // By chunk.
};

}  // namespace sonde::analyze
