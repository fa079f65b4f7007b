#include "view/sketch.h"

#include <algorithm>
#include <bit>

namespace sonde::view {
namespace {

constexpr unsigned kFirstGridBits = 19;

uint64_t events_inside(const analyze::Scope& scope) {
  uint64_t events = 0;
  for (const trace::ThreadEvents* thread : scope.threads()) {
    for (const trace::EventChunk& chunk : thread->chunks) {
      const bool inside = chunk.start >= scope.window().begin && chunk.last < scope.window().end;
      events += inside ? chunk.count : 0;
    }
  }
  return events;
}

// Fine enough for the time that has events, which in a reduced trace may be a tiny part.
Grid first_grid(const analyze::Scope& scope) {
  uint64_t ticks = extent_of(scope).size();
  if (scope.uses_statistics()) {
    ticks = 0;
    for (const trace::Stretch& stretch : scope.model().contents().reduced->stretches) {
      ticks += stretch.end - stretch.begin;
    }
  }
  return {static_cast<unsigned>(std::bit_width(ticks >> kFirstGridBits))};
}

}  // namespace

calls::Window extent_of(const analyze::Scope& scope) {
  if (scope.threads().empty()) return {scope.window().begin, scope.window().begin};
  calls::Window extent = {calls::kAllTime.end, {}};
  for (const trace::ThreadEvents* thread : scope.threads()) {
    extent = {std::min(extent.begin, thread->start()), std::max(extent.end, thread->last())};
  }
  return {std::max(extent.begin, scope.window().begin), std::min(extent.end, scope.window().end)};
}

Sketch::Sketch(const analyze::Scope& scope, size_t most_whole)
    : SpanVisitor(scope),
      sieve_{first_grid(scope)},
      // A call has at most three events. With hidden layers, only trying tells.
      whole_(events_inside(scope) / 3 <= most_whole ||
             !std::ranges::all_of(kLayers,
                                  [&](Layer layer) { return scope.filter().layers.has(layer); })),
      most_whole_(most_whole) {}

Sieve Sketch::sieve_of(const trace::EventChunk& chunk) const {
  const calls::Window window = scope_.window();
  return {sieve_.grid, {std::max(chunk.start, window.begin), std::min(chunk.last, window.end)}};
}

const std::vector<calls::OpenCall>* Sketch::stack_before(const trace::EventChunk& chunk) const {
  const auto found = stacks_.find(&chunk);
  return found == stacks_.end() ? nullptr : &found->second;
}

SpanList* Sketch::list_for(Span& span) {
  if (spans_ >= (whole_ ? most_whole_ : kMostSpans)) thin_out();
  if (!wants(span.time)) return nullptr;
  span.at_edge = sieve_.at_edge(span.time);
  spans_ += span.at_edge ? 0 : 1;
  return &lanes_.back();
}

void Sketch::thin_out() {
  do {
    if (!std::exchange(whole_, false)) ++sieve_.grid.shift;
    for (SpanList& lane : lanes_) {
      spans_ -= std::erase_if(
          lane.spans, [&](const Span& span) { return !span.at_edge && !grid().holds(span.time); });
    }
  } while (spans_ > kMostSpans / 4 * 3 && sieve_.grid.shift < 63);
}

}  // namespace sonde::view
