// Looks for bytes without decoding them.
#pragma once

#include <algorithm>
#include <array>
#include <cstring>
#include <string_view>

#include "code/cpu.h"

namespace sonde::code::x86 {

inline std::string_view text_of(Bytes bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

inline uint32_t last_word(Bytes bytes) {
  uint32_t value = 0;
  std::memcpy(&value, bytes.last(sizeof value).data(), sizeof value);
  return value;
}

// Every byte of every library passes through here, and no single byte is rare enough for memchr().
template <typename Found>
void find_pairs(Bytes bytes, uint8_t first, uint8_t second, Found found) {
  using Lanes = uint8_t __attribute__((vector_size(16)));
  constexpr size_t kBlock = 4 * sizeof(Lanes);
  for (size_t at = 0; at < bytes.size(); at += kBlock) {
    if (at + kBlock < bytes.size()) {
      Lanes hits = {};
#pragma GCC unroll 4
      for (size_t lane = 0; lane < kBlock; lane += sizeof(Lanes)) {
        Lanes here;
        Lanes next;
        std::memcpy(&here, &bytes[at + lane], sizeof here);
        std::memcpy(&next, &bytes[at + lane + 1], sizeof next);
        hits |= reinterpret_cast<Lanes>((here == first) & (next == second));
      }
      std::array<uint64_t, 2> halves{};
      std::memcpy(halves.data(), &hits, sizeof hits);
      if ((halves[0] | halves[1]) == 0) continue;
    }
    for (size_t i = at; i < at + kBlock && i + 1 < bytes.size(); ++i) {
      if (bytes[i] == first && bytes[i + 1] == second) found(i);
    }
  }
}

constexpr Registers set_of(std::initializer_list<Register> registers) {
  Registers set = 0;
  for (const Register one : registers) set |= only(one);
  return set;
}

// As much as a Fixture may have before its system call, which is at that offset.
inline std::string_view text_before(Bytes bytes, size_t at) {
  return text_of(bytes.first(at).last(std::min<size_t>(at, 64)));
}

}  // namespace sonde::code::x86
