#include "trace/packing.h"

#include <cstring>
#include <protozero/pbf_reader.hpp>
#include <protozero/pbf_writer.hpp>

#include "base/error.h"
#include "trace/compression.h"

namespace sonde::trace {
namespace {

void add_column(protozero::pbf_writer& chunk, EventsField field, std::string_view bytes,
                Content content) {
  if (bytes.empty()) return;
  const std::string_view frame = compress(bytes, content);
  chunk.add_bytes(field, frame.data(), frame.size());
}

template <typename T>
std::string_view bytes_of(const T* first, size_t count) {
  return {reinterpret_cast<const char*>(first), count * sizeof(T)};
}

template <typename T>
bool unpack_fixed(std::string_view frame, size_t count, std::vector<T>& column) {
  if (column.size() < count) column.resize(count);
  return decompress(frame, std::as_writable_bytes(std::span(column).first(count)));
}

bool unpack_bytes(std::string_view frame, std::string& column) {
  const std::optional<size_t> size = frame.empty() ? 0 : unpacked_size(frame);
  if (!size) return false;
  column.resize(*size);
  return frame.empty() || decompress(frame, std::as_writable_bytes(std::span(column)));
}

// In blocks of a fixed size, which the compiler turns into vector instructions.
template <typename T>
void convert(std::span<const uint8_t> from, std::vector<T>& column, auto convert_one) {
  constexpr size_t kBlock = 32;
  if (column.size() < from.size()) column.resize(from.size());
  T* const to = column.data();
  size_t index = 0;
  for (; index + kBlock <= from.size(); index += kBlock) {
    uint8_t block[kBlock];
    std::memcpy(block, &from[index], kBlock);
    for (size_t each = 0; each < kBlock; ++each) to[index + each] = convert_one(block[each]);
  }
  for (; index < from.size(); ++index) to[index] = convert_one(from[index]);
}

bool decode_deltas(std::span<const uint8_t> deltas, std::string_view varints, Columns& columns) {
  if (columns.has_bare) {
    convert(deltas, columns.bare, [](uint8_t delta) { return uint8_t{delta == kBareDelta}; });
    convert(deltas, columns.deltas,
            [](uint8_t delta) { return delta == kBareDelta ? uint8_t{0} : delta; });
  } else {
    convert(deltas, columns.deltas, [](uint8_t delta) { return delta; });
  }
  columns.longs.clear();
  const std::string_view bytes = bytes_of(deltas.data(), deltas.size());
  const char* next = varints.data();
  const char* const end = next + varints.size();
  try {
    for (size_t index = 0; (index = bytes.find(static_cast<char>(kLongDelta), index)) != bytes.npos;
         ++index) {
      columns.deltas[index] = write_delta(protozero::decode_varint(&next, end), columns.longs);
    }
  } catch (const protozero::exception&) {
    return false;
  }
  return next == end;
}

}  // namespace

void pack_events(const EventBuffer& events, std::string& payload) {
  if (events.size() > kMostChunkEvents) {
    fail("{} events do not fit a chunk, which holds {}", events.size(), kMostChunkEvents);
  }
  payload.clear();
  protozero::pbf_writer chunk(payload);
  chunk.add_uint32(kEventsThread, events.thread());
  chunk.add_uint64(kEventsStart, events.start().value);
  chunk.add_uint64(kEventsLast, events.last().value);
  chunk.add_uint64(kEventsCount, events.size());
  const size_t bare = events.bare();
  if (bare != 0) chunk.add_uint64(kEventsBare, bare);
  add_column(chunk, kEventsOps, bytes_of(events.ops(), events.size()), Content::kRepetitive);
  add_column(chunk, kEventsDeltas, bytes_of(events.deltas(), events.size()),
             bare > events.size() / 2 ? Content::kRepetitive : Content::kNoise);
  add_column(chunk, kEventsLongs, events.longs(), Content::kNoise);
  add_column(chunk, kEventsExtras, events.extras(), Content::kRepetitive);
}

std::optional<EventsPayload> parse_events(std::string_view payload) {
  using protozero::pbf_wire_type;
  EventsPayload events;
  try {
    for (protozero::pbf_reader fields(payload.data(), payload.size()); fields.next();) {
      const uint32_t tag = fields.tag();
      if (tag <= kEventsBare && fields.wire_type() == pbf_wire_type::varint) {
        events.numbers[tag] = fields.get_uint64();
      } else if (tag <= kEventsExtras && fields.wire_type() == pbf_wire_type::length_delimited) {
        const protozero::data_view view = fields.get_view();
        events.columns[tag] = {view.data(), view.size()};
      } else {
        fields.skip();
      }
    }
  } catch (const protozero::exception&) {
    return std::nullopt;
  }
  const uint64_t count = events.numbers[kEventsCount];
  if (count == 0 || count > kMostChunkEvents || events.numbers[kEventsBare] > count ||
      events.numbers[kEventsLast] < events.numbers[kEventsStart]) {
    return std::nullopt;
  }
  return events;
}

bool unpack_events(const EventsPayload& events, bool only_ops, Columns& columns) {
  const size_t count = columns.count = events.numbers[kEventsCount];
  columns.start = {events.numbers[kEventsStart]};
  columns.has_bare = events.numbers[kEventsBare] != 0;
  const auto& frames = events.columns;
  if (!unpack_fixed(frames[kEventsOps], count, columns.ops)) return false;
  thread_local std::vector<uint8_t> deltas;
  thread_local std::string varints;
  return only_ops || (unpack_fixed(frames[kEventsDeltas], count, deltas) &&
                      unpack_bytes(frames[kEventsLongs], varints) &&
                      decode_deltas({deltas.data(), count}, varints, columns) &&
                      unpack_bytes(frames[kEventsExtras], columns.extras));
}

void copy_events(const EventBuffer& events, Columns& columns) {
  columns.count = events.size();
  columns.start = events.start();
  columns.has_bare = events.bare() != 0;
  columns.ops.assign(events.ops(), events.ops() + events.size());
  decode_deltas({events.deltas(), events.size()}, events.longs(), columns);
  columns.extras = events.extras();
}

}  // namespace sonde::trace
