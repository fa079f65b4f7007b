// The few classes of A64 instruction that a tracer must tell apart.
#pragma once

#include <cstdint>
#include <cstring>
#include <optional>

#include "code/cpu.h"

namespace sonde::code::arm64 {

inline constexpr unsigned kSize = 4;

inline constexpr Register kFramePointer = 29;
inline constexpr Register kLink = 30;
inline constexpr Register kStackPointer = 31;  // In some fields, this is the zero register.

inline constexpr uint32_t kNop = 0xd503201f;
inline constexpr uint32_t kStripLink = 0xd50320ff;  // xpaclri

struct Word {
  uint32_t value = 0;

  // All zeros, which is undefined, if the bytes end too soon.
  static Word at(Bytes bytes, size_t offset = 0) {
    Word word;
    if (offset + kSize <= bytes.size()) std::memcpy(&word.value, &bytes[offset], kSize);
    return word;
  }

  [[nodiscard]] constexpr bool is(uint32_t mask, uint32_t pattern) const {
    return (value & mask) == pattern;
  }
  [[nodiscard]] constexpr uint32_t bits(unsigned lowest, unsigned count) const {
    return value >> lowest & ((1U << count) - 1);
  }
  [[nodiscard]] constexpr bool bit(unsigned which) const { return bits(which, 1) != 0; }
  [[nodiscard]] constexpr int64_t signed_bits(unsigned lowest, unsigned count) const {
    return static_cast<int32_t>(value << (32 - lowest - count)) >> (32 - count);
  }

  [[nodiscard]] constexpr Register rd() const { return bits(0, 5); }  // Also Rt.
  [[nodiscard]] constexpr Register rn() const { return bits(5, 5); }
  [[nodiscard]] constexpr Register ra() const { return bits(10, 5); }  // Also Rt2.
  [[nodiscard]] constexpr Register rm() const { return bits(16, 5); }

  [[nodiscard]] constexpr bool is_adr() const { return is(0x9f000000, 0x10000000); }
  [[nodiscard]] constexpr bool is_adrp() const { return is(0x9f000000, 0x90000000); }
  [[nodiscard]] constexpr bool is_literal_load() const { return is(0x3b000000, 0x18000000); }
  [[nodiscard]] constexpr bool is_svc() const { return is(0xffe0001f, 0xd4000001); }
  // paciasp and pacibsp.
  [[nodiscard]] constexpr bool signs_link() const { return is(0xffffffbf, 0xd503233f); }
  // add xd, xn, #imm12
  [[nodiscard]] constexpr bool adds_offset() const { return is(0xffc00000, 0x91000000); }
  // Any load or store at [xn, #imm12].
  [[nodiscard]] constexpr bool has_scaled_offset() const { return is(0x3b000000, 0x39000000); }
  // ldr xt, [xn, #imm12]
  [[nodiscard]] constexpr bool loads_pointer() const { return is(0xffc00000, 0xf9400000); }
  // mov xd, xm
  [[nodiscard]] constexpr bool copies_pointer() const { return is(0xffe0ffe0, 0xaa0003e0); }
  [[nodiscard]] constexpr bool is_vector_access() const { return bit(26); }

  [[nodiscard]] constexpr uint64_t scaled_offset() const {
    return uint64_t{bits(10, 12)} << (is_vector_access() && bit(23) ? 4 : bits(30, 2));
  }

  // Of adr or adrp.
  [[nodiscard]] constexpr LinkAddress computed_at(LinkAddress address) const {
    const auto distance = static_cast<uint64_t>(signed_bits(5, 19) * 4 + bits(29, 2));
    return is_adrp() ? LinkAddress{(address.value & ~uint64_t{0xfff}) + (distance << 12)}
                     : address + distance;
  }

  // How many bits from bit 5 up hold the distance of a conditional branch; 0 for all else.
  [[nodiscard]] constexpr unsigned condition_width() const {
    if (is(0xff000000, 0x54000000) || is(0x7e000000, 0x34000000)) return 19;  // b.cond, cbz
    if (is(0x7e000000, 0x36000000)) return 14;                                // tbz
    return is(0x7e000000, 0x74000000) ? 9 : 0;                                // cbgt and its kin
  }

  // What movz or movn gives, if that fits in 32 bits or is a small negative number.
  [[nodiscard]] constexpr std::optional<uint32_t> constant() const {
    if (!is(0x3fc00000, 0x12800000)) return std::nullopt;
    const uint32_t shifted = bits(5, 16) << 16 * bits(21, 1);
    return bit(30) ? shifted : ~shifted;
  }
};

}  // namespace sonde::code::arm64
