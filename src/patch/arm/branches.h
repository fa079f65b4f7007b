// The encodings of branches. A distance is from the branch's own address, and wraps around.
#pragma once

#include <cstdint>

#include "abi/fixup.h"

namespace sonde::patch::arm {

// As they lie in memory, with no distance. Of Thumb's two halfwords, the first is the lower.
inline constexpr uint32_t kArmJump = 0xea000000;       // b
inline constexpr uint32_t kArmCall = 0xeb000000;       // bl
inline constexpr uint32_t kArmCallThumb = 0xfa000000;  // blx; one more bit adds a halfword
inline constexpr uint32_t kThumbJump = 0xb800f000;     // b.w
inline constexpr uint32_t kThumbCall = 0xf800f000;     // bl
inline constexpr uint32_t kThumbCallArm = 0xe800f000;  // blx
inline constexpr uint16_t kThumbShortJump = 0xe000;    // b.n

constexpr abi::Fixup::Field branch_field(bool thumb) {
  return thumb ? abi::Fixup::Field::kThumbBranch : abi::Fixup::Field::kArmBranch;
}

constexpr uint32_t near_branch(uint32_t opcode, bool thumb, uint64_t distance) {
  return abi::add_to_field(opcode, branch_field(thumb), distance - (thumb ? 4 : 8));
}

// Gives b.n, b<c>.n, cbz or cbnz another distance, which it must reach.
constexpr uint16_t narrow_branch(uint32_t bits, uint64_t distance) {
  const auto halfwords = static_cast<uint32_t>(distance - 4) >> 1;
  if (bits >> 12 == 0xb) return (bits & 0xfd07) | (halfwords & 0x1f) << 3 | (halfwords & 0x20) << 4;
  const uint32_t mask = bits >> 12 == 0xd ? 0xff : 0x7ff;
  return (bits & ~mask) | (halfwords & mask);
}

// b<c>.w, which reaches a megabyte.
constexpr uint32_t wide_conditional_branch(uint32_t condition, uint64_t distance) {
  const auto halfwords = static_cast<uint32_t>(distance - 4) >> 1;
  return 0x8000f000 | condition << 6 | (halfwords >> 19 & 1) << 10 | (halfwords >> 11 & 0x3f) |
         (halfwords >> 17 & 1) << 29 | (halfwords >> 18 & 1) << 27 | (halfwords & 0x7ff) << 16;
}

}  // namespace sonde::patch::arm
