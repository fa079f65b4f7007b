// Tells whether a board and the host have the same file, without sending it.
#pragma once

#include <functional>
#include <string>

#include "base/file.h"

namespace sonde::remote {

inline constexpr size_t kBlockBytes = 64 << 10;
inline constexpr size_t kHashDigits = 32;

inline Bytes bytes_of(std::string_view text) {
  return {reinterpret_cast<const uint8_t*>(text.data()), text.size()};
}

// Reads instead of mapping, since a board has little memory and the file may be cut short.
void read_blocks(const Descriptor& file, const std::function<void(Bytes)>& use);

// In hexadecimal.
std::string content_hash(const Descriptor& file);
std::string content_hash(std::string_view bytes);

}  // namespace sonde::remote
