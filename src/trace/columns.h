// A chunk's events, unpacked, and the way to step through them. events.h explains the columns.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "trace/events.h"

namespace sonde::trace {

inline constexpr uint32_t kTimedCost = 128;

inline constexpr uint16_t kLongerDelta = UINT16_MAX;

// The vectors only grow, so that one set of buffers serves every chunk.
struct Columns {
  size_t count = 0;
  Ticks start;
  std::vector<uint16_t> ops;
  // Wider than in the file, which makes long ones rare enough for a branch.
  std::vector<uint16_t> deltas;
  std::vector<uint64_t> longs;  // One for each kLongerDelta.
  std::string extras;

  bool has_bare = false;
  // If so, 1 for each event that was bare. Its delta is 0 until an Estimator has given it a time,
  std::vector<uint8_t> bare;
  // and found what its probe cost, if one that reads the clock costs kTimedCost.
  uint32_t bare_cost = 0;
};

struct Event {
  uint64_t delta = 0;  // Ticks since the event before.
  Op op = Op::kMark;   // Every entry is a kEnterWide here.
  SiteId site = 0;     // Not checked against the table of sites.
  bool is_bare = false;
  std::optional<uint64_t> ticks_run;
  std::string_view detail;
};

// Moves past one delta.
inline uint64_t read_delta(uint16_t delta, const uint64_t*& longs) {
  if (delta == kLongerDelta) [[unlikely]] {
    return *longs++;
  }
  return delta;
}

// Returns what goes into the column of deltas.
inline uint16_t write_delta(uint64_t ticks, std::vector<uint64_t>& longs) {
  if (ticks >= kLongerDelta) [[unlikely]] {
    longs.push_back(ticks);
    return kLongerDelta;
  }
  return static_cast<uint16_t>(ticks);
}

// A place in a chunk. A loop that only handles narrow entries and exits may move it by itself.
struct EventCursor {
  explicit EventCursor(const Columns& chunk)
      : columns(&chunk), longs(chunk.longs.data()), extras(chunk.extras) {}

  [[nodiscard]] bool done() const { return index == columns->count; }
  // Throws if the event is malformed.
  Event next();

  const Columns* columns;
  size_t index = 0;
  const uint64_t* longs;
  std::string_view extras;
};

// The index of the first event at or after `time`; the count if there is none.
size_t first_event_from(const Columns& columns, Ticks time);

// The fields of a kDetail event. The texts point into the message.
struct Detail {
  std::optional<int64_t> result, descriptor, bytes, address, major, pages, other_tid, timeout_ns,
      wake_delay_ns;
  std::string_view file, other_name, text;
};

// Gives the fields before the flaw if the message is malformed.
Detail parse_detail(std::string_view message);

}  // namespace sonde::trace
