#pragma once

#include <memory>

#include "code/arm/surveyor.h"
#include "code/cpu.h"

namespace sonde::code::arm {

// Decodes only the module that it has surveyed last, and gives each Unit as one instruction.
class Cpu final : public code::Cpu {
 public:
  [[nodiscard]] const Conventions& conventions() const override;
  const Survey* survey(const binary::Module& module, const binary::FunctionList& list) override;
  Instruction decode(Bytes bytes, LinkAddress address) override;
  void decode_all(Bytes bytes, LinkAddress address, std::vector<Instruction>& out) override;
  [[nodiscard]] Effects effects(Bytes bytes) const override;
  [[nodiscard]] bool splits_exclusive(Bytes body) const override;
  [[nodiscard]] std::vector<LinkAddress> find_syscall_bytes(Bytes bytes,
                                                            LinkAddress address) const override;
  [[nodiscard]] std::vector<LinkAddress> find_foreign_syscall_bytes(
      Bytes bytes, LinkAddress address) const override;
  [[nodiscard]] std::optional<Fixture> fixture_at(Bytes bytes, LinkAddress address,
                                                  LinkAddress syscall) const override;
  [[nodiscard]] std::optional<uint32_t> number_before(Bytes before) const override;
  // A constant may be built in too many ways to tell.
  [[nodiscard]] bool may_hold(Bytes, uint32_t) const override { return true; }
  // The survey has made operands of them.
  [[nodiscard]] LinkAddress absolute_operand(Bytes) const override { return {}; }

  [[nodiscard]] bool is_thumb(LinkAddress start) const {
    return found_->text.content(start.value) == Text::kThumb;
  }
  [[nodiscard]] bool has_thumb2() const { return found_->has_thumb2; }
  [[nodiscard]] Unit unit_at(LinkAddress start) const;

 private:
  [[nodiscard]] bool read(LinkAddress address, Unit& unit) const;
  void add_operand(const Unit& unit, Instruction& in) const;

  std::unique_ptr<Findings> found_;
  Unit unit_;
};

}  // namespace sonde::code::arm
