// The framing of a trace file: its header, and the checksummed chunks that follow.
// docs/trace-format.md describes the bytes. Every number here is part of the format.
#pragma once

#include <bit>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace sonde::trace {

static_assert(std::endian::native == std::endian::little, "headers and columns are copied as is");

struct FileHeader {
  static constexpr uint64_t kMagic = 0x0a0d'6564'6e6f'7389;  // "\x89sonde\r\n"
  static constexpr uint32_t kMajor = 1;                      // Older readers refuse a higher one.
  static constexpr uint32_t kMinor = 2;                      // Counts additions that they can skip.

  uint64_t magic = kMagic;
  uint32_t major = kMajor;
  uint32_t minor = kMinor;
};
static_assert(sizeof(FileHeader) == 16);

enum class ChunkKind : uint16_t {
  kRecords = 1,
  kEvents = 2,
  kTiming = 3,  // Empty. Not every call is timed, so a reader must know Clock::timing.
};

struct ChunkHeader {
  static constexpr uint32_t kMarker = 0x6b68'63f5;  // "\xf5" "chk", to find a chunk after damage.
  // A reader that does not know the chunk's kind would be wrong without it, and must refuse.
  static constexpr uint16_t kMustUnderstand = 1;

  uint32_t marker = kMarker;
  ChunkKind kind = ChunkKind::kRecords;
  uint16_t flags = 0;
  uint64_t payload_hash = 0;
  uint32_t payload_size = 0;
  uint32_t header_hash = 0;  // Of the bytes before it, so that a damaged size is never used.
};
static_assert(sizeof(ChunkHeader) == 24);

// The fields of a chunk of events. The columns are compressed, and the rest is not.
enum EventsField : uint32_t {
  kEventsThread = 1,
  kEventsSequence = 2,  // Counts the thread's chunks from 0, so that a missing one shows.
  kEventsStart = 3,
  kEventsLast = 4,
  kEventsCount = 5,
  kEventsOps = 6,
  kEventsDeltas = 7,
  kEventsLongs = 8,
  kEventsExtras = 9,
  kEventsBare = 10,  // How many events have no time.
};

// What a reader accepts, and so the most that a file can make it allocate at once.
inline constexpr size_t kMostChunkEvents = size_t{1} << 21;
inline constexpr size_t kMostChunkBytes = size_t{32}
                                          << 20;  // Of a payload, and of what it unpacks.

uint64_t hash_payload(std::string_view payload);
void append_chunk(std::string& out, ChunkKind kind, uint16_t flags, std::string_view payload);
// The header that `bytes` starts with, if it is whole and intact.
std::optional<ChunkHeader> parse_chunk_header(std::string_view bytes);

}  // namespace sonde::trace
