// i386 has no operands that are relative to the instruction. Position-independent code *fetches*
// its own address, adds a constant to get that of the GOT, and reaches all else from there. This
// decoder works such addresses out, so that the analyses see the same as on x86-64.
//
// A fetch is no call, though it is made of one: a call to a PC thunk is Flow::kPlain, and a call to
// the next instruction is a push. Nor is a call to the kernel's gate: it is Flow::kSyscall.
#pragma once

#include <vector>

#include "binary/functions.h"
#include "code/x86/cpu.h"

namespace sonde::code::i386 {

inline constexpr Register kEax = 0;
inline constexpr Register kEbx = 3;
inline constexpr Register kEsp = 4;
inline constexpr Register kEbp = 5;
inline constexpr Register kTopOfStack = 9;  // Stands in for the register of a first argument.

inline constexpr uint8_t kCallOpcode = 0xe8;
inline constexpr unsigned kCallSize = 5;

// It must study() a module before it decodes.
class Cpu final : public x86::Cpu {
 public:
  Cpu() : x86::Cpu(4) {}

  [[nodiscard]] const Conventions& conventions() const override;
  void study(const CodeMap& map) override;
  [[nodiscard]] std::optional<LinkAddress> table_origin() const override { return got_; }
  Instruction decode(Bytes bytes, LinkAddress address) override;
  void decode_all(Bytes bytes, LinkAddress address, std::vector<Instruction>& out) override;
  [[nodiscard]] Effects effects(Bytes bytes) const override;

  // got_flow.cpp
  void resolve(const binary::Module& module, std::span<Instruction> body,
               std::vector<LinkAddress>& cases) override;

  // syscalls.cpp
  [[nodiscard]] std::vector<LinkAddress> find_syscall_bytes(Bytes bytes,
                                                            LinkAddress address) const override;
  [[nodiscard]] std::optional<Fixture> fixture_at(Bytes bytes, LinkAddress address,
                                                  LinkAddress syscall) const override;

 private:
  void find_got();
  void refine(Instruction& in, Bytes bytes) const;
  void refine_call(Instruction& in, Bytes bytes) const;
  void refine_memory(Instruction& in, Bytes bytes) const;
  // The register that a call of a PC thunk fills.
  [[nodiscard]] std::optional<Register> fetched_by(LinkAddress call) const;
  // The address that was fetched into a register right before `user`.
  [[nodiscard]] std::optional<LinkAddress> fetched_before(LinkAddress user, Register holder) const;
  [[nodiscard]] bool ends_fetch(LinkAddress address) const;

  // syscalls.cpp
  void find_gates();
  [[nodiscard]] bool calls_gate(Bytes bytes, LinkAddress address) const;

  const binary::Module* module_ = nullptr;
  const binary::FunctionList* functions_ = nullptr;
  LinkRange text_;
  std::optional<LinkAddress> got_;
  std::vector<LinkAddress> slots_;  // Those of imports that code outside a PLT may use. Sorted.
  std::vector<LinkRange> gates_;    // Code that makes whichever system call its caller wants.
  std::vector<uint32_t> gate_pointers_;  // Variables through which a fixed program calls one.
};

// The address that lies a distance away, which may be negative.
inline LinkAddress displaced(LinkAddress base, uint32_t distance) {
  return {static_cast<uint32_t>(base.value + distance)};
}

}  // namespace sonde::code::i386
