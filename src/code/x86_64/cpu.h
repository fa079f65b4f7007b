#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "code/cpu.h"

namespace sonde::code::x86_64 {

class Cpu final : public code::Cpu {
 public:
  Cpu();

  [[nodiscard]] const Conventions& conventions() const override;
  Instruction decode(Bytes bytes, LinkAddress address) override;
  void decode_all(Bytes bytes, LinkAddress address, std::vector<Instruction>& out) override;
  [[nodiscard]] Effects effects(Bytes bytes) const override;
  [[nodiscard]] std::vector<LinkAddress> find_syscall_bytes(Bytes bytes,
                                                            LinkAddress address) const override;
  [[nodiscard]] std::optional<Fixture> fixture_at(Bytes bytes, LinkAddress address,
                                                  LinkAddress syscall) const override;
  [[nodiscard]] std::optional<uint32_t> number_before(Bytes before) const override;
  [[nodiscard]] bool may_hold(Bytes bytes, uint32_t constant) const override;
  [[nodiscard]] LinkAddress absolute_operand(Bytes instruction) const override;

 private:
  uint16_t recall(Bytes bytes);
  uint16_t learn(Bytes bytes);

  // A trie over the leading bytes of the instructions seen so far; decoder.cpp explains it.
  std::vector<std::array<uint16_t, 256>> memo_;
};

}  // namespace sonde::code::x86_64
