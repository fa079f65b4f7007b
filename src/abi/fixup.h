// The numbers in a plan's code that are only known at load time.
#pragma once

#include <cstdint>
#include <cstring>

namespace sonde::abi {

// A field that is completed by adding its base to what the planner left in it. Both wrap around at
// the field's width. The *bias* is what the loader adds to link-time addresses; it and the area's
// address are whole pages.
struct Fixup {
  enum class Base : uint8_t {
    kToArea,    // area - bias: for a displacement from the module into the area.
    kToModule,  // bias - area: for a displacement from the area into the module.
    kModule,    // bias: for an address in the module.
    kArea,      // area: for an address in the area.
  };
  enum class Field : uint8_t {
    k32,
    k64,
    k31,           // The low bits of a word, as in ARM's unwind tables.
    kArm64Branch,  // b, bl
    kArm64Page,    // adrp
    kArmBranch,    // b, bl and blx in ARM state
    kThumbBranch,  // b.w, bl and blx in Thumb state
  };
  uint32_t offset = 0;
  Base base = Base::kToArea;
  Field field = Field::k32;

  [[nodiscard]] constexpr uint32_t size() const { return field == Field::k64 ? 8 : 4; }
};

constexpr uint32_t add_to_bits(uint32_t word, uint32_t mask, uint64_t amount) {
  return (word & ~mask) | ((word + static_cast<uint32_t>(amount)) & mask);
}

// Adds a number of bytes to any field but Field::k64.
constexpr uint32_t add_to_field(uint32_t word, Fixup::Field field, uint64_t bytes) {
  switch (field) {
    case Fixup::Field::k31:
      return add_to_bits(word, 0x7fffffff, bytes);
    case Fixup::Field::kArm64Branch:
      return add_to_bits(word, 0x3ffffff, bytes >> 2);
    case Fixup::Field::kArmBranch:
      return add_to_bits(word, 0xffffff, bytes >> 2);
    case Fixup::Field::kArm64Page: {
      const uint32_t pages =
          add_to_bits((word >> 3 & 0x1ffffc) | (word >> 29 & 3), 0x1fffff, bytes >> 12);
      return (word & 0x9f00001f) | (pages & 3) << 29 | (pages & 0x1ffffc) << 3;
    }
    case Fixup::Field::kThumbBranch: {
      // The first halfword holds S and imm10, the second J1, J2 and imm11. Each J is I ^ ~S.
      const auto flip = [](uint32_t halfwords) { return halfwords >> 23 != 0 ? 0 : 3U << 21; };
      uint32_t halfwords = (word >> 10 & 1) << 23 | (word >> 29 & 1) << 22 |
                           (word >> 27 & 1) << 21 | (word & 0x3ff) << 11 | (word >> 16 & 0x7ff);
      halfwords = add_to_bits(halfwords ^ flip(halfwords), 0xffffff, bytes >> 1);
      halfwords ^= flip(halfwords);
      return (word & 0xd000f800) | (halfwords >> 23) << 10 | (halfwords >> 22 & 1) << 29 |
             (halfwords >> 21 & 1) << 27 | (halfwords >> 11 & 0x3ff) | (halfwords & 0x7ff) << 16;
    }
    default:
      return word + static_cast<uint32_t>(bytes);
  }
}

// The fixup must lie within `bytes`.
inline void complete(uint8_t* bytes, Fixup fixup, uint64_t bias, uint64_t area) {
  const uint64_t base = fixup.base == Fixup::Base::kToArea     ? area - bias
                        : fixup.base == Fixup::Base::kToModule ? bias - area
                        : fixup.base == Fixup::Base::kModule   ? bias
                                                               : area;
  uint64_t value = 0;
  std::memcpy(&value, bytes + fixup.offset, fixup.size());
  value = fixup.field == Fixup::Field::k64
              ? value + base
              : add_to_field(static_cast<uint32_t>(value), fixup.field, base);
  std::memcpy(bytes + fixup.offset, &value, fixup.size());
}

}  // namespace sonde::abi
