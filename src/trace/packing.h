// The payload of a chunk of events: from an EventBuffer to bytes, and from bytes to Columns.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "trace/chunk.h"
#include "trace/columns.h"

namespace sonde::trace {

struct EventsPayload {
  uint64_t numbers[kEventsBare + 1] = {};
  std::string_view columns[kEventsExtras + 1];
};

// Replaces `payload`. It lacks the chunk's number, which the Writer adds.
void pack_events(const EventBuffer& events, std::string& payload);

// Nothing if it is malformed.
std::optional<EventsPayload> parse_events(std::string_view payload);
// Whether the columns were well-formed. Bare events are yet to get a time, from an Estimator.
[[nodiscard]] bool unpack_events(const EventsPayload& events, bool only_ops, Columns& columns);

// What packing and unpacking would give.
void copy_events(const EventBuffer& events, Columns& columns);

}  // namespace sonde::trace
