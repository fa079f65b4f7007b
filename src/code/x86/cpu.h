// What x86-64 and i386 have in common.
#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "code/cpu.h"

namespace sonde::code::x86 {

// On i386, each operand with a displacement of 32 bits and no index comes out as if it were
// relative to the instruction. Its own Cpu knows better.
class Cpu : public code::Cpu {
 public:
  Instruction decode(Bytes bytes, LinkAddress address) override;
  void decode_all(Bytes bytes, LinkAddress address, std::vector<Instruction>& out) override;
  [[nodiscard]] Effects effects(Bytes bytes) const override;
  [[nodiscard]] std::optional<uint32_t> number_before(Bytes before) const override;
  [[nodiscard]] bool may_hold(Bytes bytes, uint32_t constant) const override;
  [[nodiscard]] LinkAddress absolute_operand(Bytes instruction) const override;

 protected:
  explicit Cpu(unsigned word_size);

 private:
  uint16_t recall(Bytes bytes);
  uint16_t learn(Bytes bytes);

  unsigned word_size_;
  // A trie over the leading bytes of the instructions seen so far; decoder.cpp explains it.
  std::vector<std::array<uint16_t, 256>> memo_;
};

}  // namespace sonde::code::x86
