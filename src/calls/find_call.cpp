// Counting a chunk's calls takes only its column of ops. The counts and the chunks' time ranges
// then narrow the call down to a few chunks, and only in those are the times worked out.
#include "calls/find_call.h"

#include <algorithm>

namespace sonde::calls {
namespace {

struct CountedChunk {
  const trace::ThreadEvents* thread;
  const trace::EventChunk* chunk;
  uint64_t calls = 0;
};

struct Candidate {
  Ticks time;
  uint32_t chunk;  // Breaks ties, by thread and then by order.
  uint32_t event;

  auto operator<=>(const Candidate&) const = default;
};

class Finder {
 public:
  Finder(const trace::Reader& reader, Window window, const std::vector<bool>& wanted)
      : reader_(reader), window_(window), wanted_(wanted) {}

  uint64_t count(const Threads& threads) {
    std::vector<const trace::EventChunk*> addresses;
    for (const auto* thread : threads) {
      for (const trace::EventChunk& chunk : thread->chunks) {
        if (chunk.last < window_.begin || chunk.start >= window_.end) continue;
        chunks_.push_back({thread, &chunk});
        addresses.push_back(&chunk);
      }
    }
    // A wide entry of a wanted site shows only in the operands. It weighs more than a whole chunk.
    constexpr uint64_t kUnclear = uint64_t{1} << 32;
    std::vector<uint64_t> weights(size_t{UINT16_MAX} + 1);
    for (SiteId site = 0; site < wanted_.size(); ++site) {
      if (!wanted_[site]) continue;
      if (site < trace::kNarrowSites) {
        weights[trace::kFirstSiteOp + site] = 1;
      } else {
        weights[static_cast<size_t>(trace::Op::kEnterWide)] = kUnclear;
      }
    }

    uint64_t all = 0;
    trace::Feed feed(reader_, std::move(addresses), trace::Reader::Need::kOps);
    for (CountedChunk& counted : chunks_) {
      const trace::Columns& columns = feed.next();
      uint64_t calls = 0;
      for (const uint16_t op : std::span(columns.ops).first(columns.count)) calls += weights[op];
      if (calls >= kUnclear || !window_.contains(counted.chunk->start) ||
          !window_.contains(counted.chunk->last)) {
        calls = 0;
        for_each_call(*counted.chunk, [&](Ticks, size_t) { ++calls; });
      }
      all += counted.calls = calls;
    }
    std::erase_if(chunks_, [](const CountedChunk& counted) { return counted.calls == 0; });
    return all;
  }

  std::optional<CallPlace> place_of(uint64_t number) {
    const Ticks earliest = time_when_reached(number, &trace::EventChunk::start);
    const Ticks latest = time_when_reached(number, &trace::EventChunk::last);
    uint64_t before = 0;
    std::vector<Candidate> candidates;
    for (uint32_t index = 0; index < chunks_.size(); ++index) {
      const trace::EventChunk& chunk = *chunks_[index].chunk;
      if (chunk.last < earliest) {
        before += chunks_[index].calls;
      } else if (chunk.start <= latest) {
        for_each_call(chunk, [&](Ticks time, size_t event) {
          if (time < earliest) {
            ++before;
          } else if (time <= latest) {
            candidates.push_back({time, index, static_cast<uint32_t>(event)});
          }
        });
      }
    }
    // Only if a chunk's events contradict its time range.
    if (number - before - 1 >= candidates.size()) return std::nullopt;
    const auto found = candidates.begin() + static_cast<ptrdiff_t>(number - before - 1);
    std::ranges::nth_element(candidates, found);
    const CountedChunk& counted = chunks_[found->chunk];
    return CallPlace{counted.thread,
                     static_cast<size_t>(counted.chunk - counted.thread->chunks.data()),
                     found->event};
  }

 private:
  void for_each_call(const trace::EventChunk& chunk, auto visit) {
    reader_.load(chunk, trace::Reader::Need::kAll, columns_);
    Ticks time = chunk.start;
    for (trace::EventCursor events(columns_); !events.done();) {
      const trace::Event event = events.next();
      time = time + event.delta;
      if (event.op == trace::Op::kEnterWide && event.site < wanted_.size() && wanted_[event.site] &&
          window_.contains(time)) {
        visit(time, events.index - 1);
      }
    }
  }

  // When there would be `number` calls, if each chunk had all of its calls at that `edge`.
  [[nodiscard]] Ticks time_when_reached(uint64_t number, Ticks trace::EventChunk::*edge) const {
    std::vector<std::pair<Ticks, uint64_t>> steps;
    steps.reserve(chunks_.size());
    for (const CountedChunk& each : chunks_) steps.emplace_back(each.chunk->*edge, each.calls);
    std::ranges::sort(steps);
    auto step = steps.begin();
    for (uint64_t calls = step->second; calls < number;) calls += (++step)->second;
    return step->first;
  }

  const trace::Reader& reader_;
  Window window_;
  const std::vector<bool>& wanted_;
  std::vector<CountedChunk> chunks_;
  trace::Columns columns_;
};

}  // namespace

FoundCall find_call(const trace::Reader& reader, const Threads& threads, Window window,
                    const std::vector<bool>& wanted, uint64_t number) {
  Finder finder(reader, window, wanted);
  FoundCall found{.calls = finder.count(threads)};
  if (number >= 1 && number <= found.calls) found.place = finder.place_of(number);
  return found;
}

}  // namespace sonde::calls
