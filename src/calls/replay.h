// Plays a trace through the stack machine, one thread after the other. So there is only ever one
// stack, and what a visitor keeps for the current thread need not be kept for ten thousand.
#pragma once

#include <span>
#include <vector>

#include "calls/machine.h"
#include "trace/feed.h"

namespace sonde::calls {

using Threads = std::vector<const trace::ThreadEvents*>;
using Window = Range<Ticks>;

inline constexpr Window kAllTime = {Ticks{0}, Ticks{UINT64_MAX}};

// Where one call's entry is.
struct CallPlace {
  const trace::ThreadEvents* thread = nullptr;
  size_t chunk = 0;
  size_t event = 0;
};

// The chunks that it takes to know what the thread did in the window: also all before it.
inline std::span<const trace::EventChunk> chunks_until(const trace::ThreadEvents& thread,
                                                       Window window) {
  if (thread.last() < window.begin) return {};
  const auto late = [&](const trace::EventChunk& chunk) { return chunk.start >= window.end; };
  return {thread.chunks.begin(), std::ranges::find_if(thread.chunks, late)};
}

inline void add_addresses(std::span<const trace::EventChunk> chunks,
                          std::vector<const trace::EventChunk*>& addresses) {
  for (const trace::EventChunk& chunk : chunks) addresses.push_back(&chunk);
}

// Calls that are open at the window's start are not counted, and all are cut to the window.
template <typename V>
class Replay {
 public:
  // Each thread must have events in the window.
  Replay(const trace::Reader& reader, const SiteRoles& sites, const Threads& threads, Window window,
         V& visitor)
      : window_(window),
        visitor_(visitor),
        machine_(sites, visitor),
        feed_(reader, chunks_of(threads, window)) {}

  // Call this for each of the threads, in their order.
  ThreadTimes play(const trace::ThreadEvents& thread) {
    if (visitor_.satisfied()) return {};
    visitor_.begin_thread(thread);
    machine_.reset(thread.start());
    for (const trace::EventChunk& chunk : chunks_until(thread, window_)) {
      if (visitor_.satisfied()) return {};
      play(chunk, feed_.next());
    }
    const bool goes_on = thread.last() >= window_.end;
    advance_to(goes_on ? window_.end : thread.last());
    machine_.leave_all(goes_on ? Ending::kCut : Ending::kOpen);
    return machine_.times();
  }

 private:
  static std::vector<const trace::EventChunk*> chunks_of(const Threads& threads, Window window) {
    std::vector<const trace::EventChunk*> chunks;
    for (const auto* thread : threads) add_addresses(chunks_until(*thread, window), chunks);
    return chunks;
  }

  void advance_to(Ticks time) {
    if (!machine_.is_open() && time >= window_.begin) {
      machine_.pass_to(window_.begin);
      machine_.open();
    }
    machine_.pass_to(time);
  }

  void play(const trace::EventChunk& chunk, const trace::Columns& columns) {
    if (chunk.after_gap) {
      machine_.leave_all(Ending::kCut);
    } else {
      advance_to(chunk.start);
    }
    machine_.jump_to(chunk.start);
    visitor_.begin_chunk(chunk, std::as_const(machine_));

    trace::EventCursor events(columns);
    const size_t end =
        chunk.last < window_.end ? columns.count : trace::first_event_from(columns, window_.end);
    if (!machine_.is_open() && chunk.last >= window_.begin) {
      machine_.run(events, trace::first_event_from(columns, window_.begin));
      const Ticks before = machine_.now();
      advance_to(window_.begin);
      if (events.index >= end) return;
      trace::Event event = events.next();
      event.delta -= machine_.now() - before;  // That much of it has passed already.
      machine_.step(event);
    }
    machine_.run(events, end);
  }

  Window window_;
  V& visitor_;
  Machine<V> machine_;
  trace::Feed feed_;
};

// Plays one call, and reads no chunk before it.
template <typename V>
void replay_call(const trace::Reader& reader, const SiteRoles& sites, CallPlace place, V& visitor) {
  const auto chunks = std::span(place.thread->chunks).subspan(place.chunk);
  std::vector<const trace::EventChunk*> addresses;
  add_addresses(chunks, addresses);
  trace::Feed feed(reader, std::move(addresses));
  Machine machine(sites, visitor);

  trace::EventCursor events(feed.next());
  Ticks time = chunks.front().start;
  while (events.index < place.event) time = time + events.next().delta;
  trace::Event entry = events.next();
  visitor.begin_thread(*place.thread);
  machine.reset(time + std::exchange(entry.delta, 0));
  machine.open();
  machine.step(entry);
  machine.run_call(events);
  for (const trace::EventChunk& chunk : chunks.subspan(1)) {
    if (visitor.satisfied()) return;
    if (chunk.after_gap) machine.leave_all(Ending::kCut);
    if (machine.empty()) break;
    machine.pass_to(chunk.start);
    events = trace::EventCursor(feed.next());
    machine.run_call(events);
  }
  machine.leave_all(Ending::kOpen);
}

}  // namespace sonde::calls
