// A timeline of a hundred million calls, in a few hundred thousand.
//
// To keep only the long calls would leave a run of short ones blank. So a grid is laid over the
// time, and a call is kept if a line of it falls inside. That keeps every call that is longer than
// a step, the parents of every call that is kept, and the short calls in proportion to their time:
// from afar it looks as the whole would. The test is one shift, and when too many are kept, every
// other line goes.
//
// It also keeps the calls at the edges of chunks and the stack before each chunk, so that
// close_up.h can get the rest of any chunk by playing that alone.
#pragma once

#include <unordered_map>

#include "view/spans.h"

namespace sonde::view {

struct Grid {
  unsigned shift = 0;  // A step is two to that power, in ticks.

  [[nodiscard]] bool holds(calls::Window time) const {
    return (time.begin.value ^ time.end.value) >> shift != 0;
  }
};

// The calls of one chunk that a sketch has.
struct Sieve {
  Grid grid;
  calls::Window inner;

  [[nodiscard]] bool at_edge(calls::Window time) const {
    return time.begin <= inner.begin || time.end >= inner.end;
  }
  [[nodiscard]] bool holds(calls::Window time) const { return grid.holds(time) || at_edge(time); }
};

// The part of the scope's time in which its threads ran.
calls::Window extent_of(const analyze::Scope& scope);

class Sketch : public SpanVisitor<Sketch> {
 public:
  // It keeps every call if there are at most `most_whole`.
  Sketch(const analyze::Scope& scope, size_t most_whole);

  void begin_thread(const trace::Thread& /*thread*/) { lanes_.emplace_back(); }
  void begin_chunk(const trace::EventChunk& chunk, const auto& machine) {
    sieve_ = sieve_of(chunk);
    if (saved_calls_ > kMostSavedCalls || chunk.last < scope_.window().begin) return;
    saved_calls_ += (stacks_[&chunk] = machine.save()).size();
  }

  [[nodiscard]] bool wants(calls::Window time) const { return sieve_.holds(time) || whole_; }
  SpanList* list_for(Span& span);

  [[nodiscard]] const analyze::Scope& scope() const { return scope_; }
  // One for each of the scope's threads.
  [[nodiscard]] const std::vector<SpanList>& lanes() const { return lanes_; }
  [[nodiscard]] bool is_whole() const { return whole_; }
  [[nodiscard]] bool has_deeper_calls() const { return too_deep_; }
  [[nodiscard]] Grid grid() const { return sieve_.grid; }
  [[nodiscard]] Sieve sieve_of(const trace::EventChunk& chunk) const;
  // Null if it was not saved.
  [[nodiscard]] const std::vector<calls::OpenCall>* stack_before(
      const trace::EventChunk& chunk) const;

 private:
  static constexpr size_t kMostSpans = 400'000;
  static constexpr size_t kMostSavedCalls = size_t{1} << 23;

  void thin_out();

  Sieve sieve_;
  bool whole_;
  size_t most_whole_;
  size_t spans_ = 0;  // Apart from those at edges.
  std::vector<SpanList> lanes_;
  std::unordered_map<const trace::EventChunk*, std::vector<calls::OpenCall>> stacks_;
  size_t saved_calls_ = 0;
};

}  // namespace sonde::view
