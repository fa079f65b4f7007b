// Packs a column or a run of records into one zstd frame, and back. Any thread may call these.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string_view>

namespace sonde::trace {

enum class Content : uint8_t {
  kRepetitive,  // Long runs come again, as calls and names do.
  kNoise,       // Some bytes are more frequent than others, and that is all: time deltas.
};

// The result is valid until this thread's next call.
std::string_view compress(std::string_view bytes, Content content);

// The size that a frame claims to unpack to, if it is a frame and the format allows that size.
std::optional<size_t> unpacked_size(std::string_view frame);
// Whether the frame was valid and filled `out` exactly.
[[nodiscard]] bool decompress(std::string_view frame, std::span<std::byte> out);

}  // namespace sonde::trace
