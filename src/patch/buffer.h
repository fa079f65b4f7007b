// Bytes under construction, with the numbers in them that are completed at load time.
#pragma once

#include <cstdint>
#include <cstring>
#include <initializer_list>
#include <vector>

#include "abi/plan.h"
#include "base/file.h"
#include "base/units.h"

namespace sonde::patch {

struct Buffer {
  std::vector<uint8_t> bytes;
  std::vector<abi::Fixup> fixups;

  [[nodiscard]] uint32_t size() const { return static_cast<uint32_t>(bytes.size()); }

  void put(Bytes more) { bytes.insert(bytes.end(), more.begin(), more.end()); }
  void put(std::initializer_list<uint8_t> more) { put(Bytes(more.begin(), more.size())); }

  // Numbers wrap around, so that a difference may be negative.
  void put32(uint64_t value) {
    bytes.resize(bytes.size() + sizeof(uint32_t));
    set32(size() - sizeof(uint32_t), value);
  }
  void set32(size_t offset, uint64_t value) {
    const auto word = static_cast<uint32_t>(value);
    std::memcpy(&bytes[offset], &word, sizeof word);
  }

  // For a field inside an instruction, `value` is the whole instruction.
  void put(abi::Fixup::Base base, uint64_t value,
           abi::Fixup::Field field = abi::Fixup::Field::k32) {
    fixups.push_back({size(), base, field});
    put32(value);
    if (field == abi::Fixup::Field::k64) put32(value >> 32);
  }

  void append(const Buffer& other) {
    for (const abi::Fixup fixup : other.fixups) {
      fixups.push_back({size() + fixup.offset, fixup.base, fixup.field});
    }
    put(other.bytes);
  }

  void align(uint32_t unit, uint8_t fill) { bytes.resize(round_up(bytes.size(), unit), fill); }
};

}  // namespace sonde::patch
