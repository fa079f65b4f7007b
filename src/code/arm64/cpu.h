#pragma once

#include <cstdint>
#include <vector>

#include "code/arm64/encoding.h"
#include "code/cpu.h"

namespace sonde::code::arm64 {

Instruction decode(Word word, LinkAddress address);
Effects effects_of(Word word);

class Cpu final : public code::Cpu {
 public:
  [[nodiscard]] const Conventions& conventions() const override;
  Instruction decode(Bytes bytes, LinkAddress address) override;
  void decode_all(Bytes bytes, LinkAddress address, std::vector<Instruction>& out) override;
  [[nodiscard]] Effects effects(Bytes bytes) const override { return effects_of(Word::at(bytes)); }
  void resolve(const binary::Module& module, std::span<Instruction> body,
               std::vector<LinkAddress>& cases) override;
  [[nodiscard]] bool may_read_link(Bytes body) const override;
  [[nodiscard]] bool splits_exclusive(Bytes body) const override;
  [[nodiscard]] std::vector<LinkAddress> find_syscall_bytes(Bytes bytes,
                                                            LinkAddress address) const override;
  [[nodiscard]] std::optional<Fixture> fixture_at(Bytes bytes, LinkAddress address,
                                                  LinkAddress syscall) const override;
  [[nodiscard]] std::optional<uint32_t> number_before(Bytes before) const override;
  [[nodiscard]] bool may_hold(Bytes bytes, uint32_t constant) const override;
  [[nodiscard]] LinkAddress absolute_operand(Bytes) const override { return {}; }
};

}  // namespace sonde::code::arm64
