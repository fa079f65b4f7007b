#pragma once

#include "code/x86/cpu.h"

namespace sonde::code::x86_64 {

class Cpu final : public x86::Cpu {
 public:
  Cpu() : x86::Cpu(8) {}

  [[nodiscard]] const Conventions& conventions() const override;
  [[nodiscard]] std::vector<LinkAddress> find_syscall_bytes(Bytes bytes,
                                                            LinkAddress address) const override;
  [[nodiscard]] std::vector<LinkAddress> find_foreign_syscall_bytes(
      Bytes bytes, LinkAddress address) const override;
  [[nodiscard]] std::optional<Fixture> fixture_at(Bytes bytes, LinkAddress address,
                                                  LinkAddress syscall) const override;
};

}  // namespace sonde::code::x86_64
