#include "view/close_up.h"

#include <algorithm>

namespace sonde::view {
namespace {

constexpr size_t kMostSpans = 600'000;
constexpr size_t kMostCloseUps = 2000;
constexpr uint64_t kMostEventsPlayed = 16'000'000;
constexpr uint64_t kLeastMarginNs = 20'000;
constexpr uint64_t kMostMarginNs = 2'000'000;

class Taker : public SpanVisitor<Taker> {
 public:
  explicit Taker(const Sketch& sketch)
      : SpanVisitor(sketch.scope()), sketch_(sketch), machine_(scope_.roles(), *this) {}

  [[nodiscard]] bool is_spent() const {
    return played_ >= kMostEventsPlayed || taken.size() >= kMostCloseUps;
  }

  // One may have half of the room that is left, so that some is left for the next.
  bool take(calls::Window time) {
    if (times_.cover(time)) return true;
    next_ = {time};
    spans_ = 0;
    const size_t room = room_ / 2;
    if (!sketch_.is_whole() && (fewest_calls_in(time) > room || !fill(room))) return false;
    room_ -= spans_;
    times_.add(time);
    taken.push_back(std::move(next_));
    return true;
  }

  [[nodiscard]] bool wants(calls::Window time) const {
    return touches(time, next_.time) && !sieve_.holds(time);
  }
  SpanList* list_for(const Span& span) {
    if (times_.touch(span.time)) return nullptr;
    ++spans_;
    return &next_.lanes[lane_];
  }

  std::vector<CloseUp> taken;

 private:
  uint64_t fewest_calls_in(calls::Window time) {
    uint64_t events = 0;
    for (const trace::ThreadEvents* thread : scope_.threads()) {
      for (const trace::EventChunk& chunk : chunks_in(*thread, time)) {
        events += time.begin <= chunk.start && chunk.last <= time.end ? chunk.count : 0;
      }
    }
    played_ += scope_.threads().size();
    return events / 2;
  }

  bool fill(size_t room) {
    for (lane_ = 0; lane_ < scope_.threads().size(); ++lane_) {
      for (const trace::EventChunk& chunk : chunks_in(*scope_.threads()[lane_], next_.time)) {
        if (!play(chunk) || spans_ > room) return false;
      }
    }
    return true;
  }

  bool play(const trace::EventChunk& chunk) {
    const std::vector<calls::OpenCall>* stack = sketch_.stack_before(chunk);
    if (stack == nullptr) return false;
    if (std::exchange(loaded_, &chunk) != &chunk) {
      scope_.model().reader().load(chunk, trace::Reader::Need::kAll, columns_);
    }
    played_ += chunk.count + stack->size();
    sieve_ = sketch_.sieve_of(chunk);
    open_details_.clear();
    machine_.reset(chunk.start);
    machine_.restore(*stack);
    machine_.open();
    trace::EventCursor events(columns_);
    machine_.run(events, columns_.count);
    return true;
  }

  const Sketch& sketch_;
  calls::Machine<Taker> machine_;
  trace::Columns columns_;
  const trace::EventChunk* loaded_ = nullptr;
  Sieve sieve_;
  Times times_;
  CloseUp next_;
  size_t lane_ = 0;
  size_t spans_ = 0;  // In next_.
  size_t room_ = kMostSpans;
  uint64_t played_ = 0;
};

}  // namespace

void Times::add(calls::Window time) {
  auto next = begins_.lower_bound(time.begin);
  for (; next != begins_.end() && next->second <= time.end; next = begins_.erase(next)) {
    time = {std::min(time.begin, next->second), std::max(time.end, next->first)};
  }
  begins_[time.end] = time.begin;
}

bool Times::touch(calls::Window time) const {
  const auto next = begins_.lower_bound(time.begin);
  return next != begins_.end() && next->second <= time.end;
}

bool Times::cover(calls::Window time) const {
  const auto next = begins_.lower_bound(time.end);
  return next != begins_.end() && next->second <= time.begin;
}

std::span<const trace::EventChunk> chunks_in(const trace::ThreadEvents& thread,
                                             calls::Window time) {
  const auto is_early = [&](const trace::EventChunk& chunk) { return chunk.last < time.begin; };
  const auto is_not_late = [&](const trace::EventChunk& chunk) { return chunk.start <= time.end; };
  const auto first = std::ranges::partition_point(thread.chunks, is_early);
  return {first, std::partition_point(first, thread.chunks.end(), is_not_late)};
}

std::vector<CloseUp> take_close_ups(const Sketch& sketch, std::span<const analyze::Call> calls) {
  const analyze::Model& model = sketch.scope().model();
  const uint64_t least_margin = analyze::least_ticks(model, kLeastMarginNs);
  const uint64_t most_margin = analyze::least_ticks(model, kMostMarginNs);
  const calls::Window extent = extent_of(sketch.scope());
  Taker taker(sketch);
  for (const analyze::Call& call : calls) {
    if (taker.is_spent()) break;
    const calls::Window span = call.span;
    const auto with = [&](uint64_t margin) {
      return calls::Window{span.begin - std::min(margin, span.begin - extent.begin),
                           std::min(span.end + margin, extent.end)};
    };
    if (!taker.take(with(std::clamp(span.size() / 4, least_margin, most_margin)))) {
      taker.take(span);
    }
  }
  return std::move(taker.taken);
}

}  // namespace sonde::view
