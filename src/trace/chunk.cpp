#include "trace/chunk.h"

#include <xxhash.h>

#include <cstddef>
#include <cstring>

#include "base/error.h"

namespace sonde::trace {
namespace {

uint32_t hash_header(const ChunkHeader& header) {
  return XXH32(&header, offsetof(ChunkHeader, header_hash), 0);
}

}  // namespace

uint64_t hash_payload(std::string_view payload) {
  return XXH3_64bits(payload.data(), payload.size());
}

void append_chunk(std::string& out, ChunkKind kind, uint16_t flags, std::string_view payload) {
  if (payload.size() > kMostChunkBytes) {
    fail("a chunk of {} bytes does not fit a trace, which allows {}", payload.size(),
         kMostChunkBytes);
  }
  ChunkHeader header{.kind = kind,
                     .flags = flags,
                     .payload_hash = hash_payload(payload),
                     .payload_size = static_cast<uint32_t>(payload.size())};
  header.header_hash = hash_header(header);
  out.append(reinterpret_cast<const char*>(&header), sizeof header);
  out += payload;
}

std::optional<ChunkHeader> parse_chunk_header(std::string_view bytes) {
  ChunkHeader header;
  if (bytes.size() < sizeof header) return std::nullopt;
  std::memcpy(&header, bytes.data(), sizeof header);
  if (header.marker != ChunkHeader::kMarker || header.header_hash != hash_header(header) ||
      header.payload_size > kMostChunkBytes) {
    return std::nullopt;
  }
  return header;
}

}  // namespace sonde::trace
