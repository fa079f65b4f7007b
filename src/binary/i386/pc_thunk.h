// i386 cannot read its program counter, so position-independent code calls a *PC thunk*, which
// copies its return address into a register.
#pragma once

#include <algorithm>
#include <optional>

#include "base/file.h"

namespace sonde::binary::i386 {

// The number of that register, if the bytes start with such code.
inline std::optional<unsigned> pc_thunk_register(Bytes bytes) {
  constexpr size_t kLongest = 12;  // For the Atom, gcc puts nops before the ret.
  if (bytes.size() < 4 || bytes[0] != 0x8b || (bytes[1] & 0xc7) != 0x04 || bytes[2] != 0x24) {
    return std::nullopt;  // No mov (%esp), %REGISTER
  }
  size_t at = 3;
  while (at + 1 < std::min(bytes.size(), kLongest) && bytes[at] == 0x90) ++at;       // nop
  return bytes[at] == 0xc3 ? std::optional<unsigned>(bytes[1] >> 3) : std::nullopt;  // ret
}

}  // namespace sonde::binary::i386
