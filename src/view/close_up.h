// The times in which a sketch is filled in to every call, in all threads.
#pragma once

#include <map>
#include <span>

#include "analyze/tally.h"
#include "view/sketch.h"

namespace sonde::view {

struct CloseUp {
  calls::Window time;
  // By lane: what neither the sketch nor an earlier close-up has.
  std::map<size_t, SpanList> lanes;
};

// A set of times, merged where they touch.
class Times {
 public:
  void add(calls::Window time);
  [[nodiscard]] bool touch(calls::Window time) const;
  [[nodiscard]] bool cover(calls::Window time) const;
  [[nodiscard]] const std::map<Ticks, Ticks>& begins_by_end() const { return begins_; }

 private:
  std::map<Ticks, Ticks> begins_;
};

// Around as many of the calls as there is room for. The first matter most.
std::vector<CloseUp> take_close_ups(const Sketch& sketch, std::span<const analyze::Call> calls);

// Those with events in that time, ends included.
std::span<const trace::EventChunk> chunks_in(const trace::ThreadEvents& thread, calls::Window time);

}  // namespace sonde::view
