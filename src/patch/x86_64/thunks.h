// Writes the area: the probes that abi/thunk.h describes, and the copies of what moved.
#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "patch/area_writer.h"
#include "patch/unwind_tables.h"

namespace sonde::patch::x86_64 {

inline constexpr uint8_t kJumpNear = 0xe9;
inline constexpr uint8_t kJumpShort = 0xeb;
inline constexpr uint8_t kCallNear = 0xe8;
inline constexpr uint8_t kLea = 0x8d;
// Segments and REX.
inline constexpr auto kIdlePrefixes =
    std::to_array<uint8_t>({0x26, 0x2e, 0x36, 0x3e, 0x40, 0x41, 0x42, 0x43, 0x44, 0x45,
                            0x46, 0x47, 0x48, 0x49, 0x4a, 0x4b, 0x4c, 0x4d, 0x4e, 0x4f});
inline constexpr JumpForms kForms = {.near_size = 5,
                                     .short_size = 2,
                                     .call_size = 4,
                                     .reach_back = 128,
                                     .reach_forward = 127,
                                     .near_opcode = kJumpNear,
                                     .short_opcode = kJumpShort,
                                     .idle_prefixes = kIdlePrefixes};

inline constexpr UnwindForms kUnwindForms = {
    .word_size = 8, .stack_pointer = 7, .program_counter = 16};

class Thunks final : public AreaWriter {
 public:
  Thunks(const Layout& layout, const Probes& probes) : AreaWriter(layout, probes) {}

  [[nodiscard]] uint32_t import_thunk(uint32_t import) const { return import_thunks_[import]; }
  // Where the module must get `call *-16(%rsp)`, which ends a moved call.
  [[nodiscard]] const std::vector<LinkAddress>& call_ends() const { return call_ends_; }

 private:
  void write_imports() override;
  void write_entry(const EntryProbe& entry) override;
  void write_syscall(const code::Instruction& in, const SyscallProbe& probe) override;
  void write_copy(const code::Instruction& in, const ImportUse* use) override;
  void write_way_back(const code::Instruction& last) override;
  void link(uint32_t field, uint32_t offset) override { area_.set32(field, offset - (field + 4)); }
  uint32_t append_unwind_tables() override { return unwind_.append_to(area_); }

  void write_call_probe(abi::Probe probe, abi::ReturnRule rule);
  void write_syscall_probe(abi::Entrance entrance, uint32_t argument, LinkAddress original);
  void write_branch(const code::Instruction& in, Bytes bytes);
  void write_call(const code::Instruction& in, Bytes bytes, const ImportUse* use);

  // Each writes the displacement that ends an instruction, or is followed by `rest` more bytes.
  void to_area(uint32_t offset);
  void to_entrance(abi::Entrance entrance);
  void to_module(LinkAddress target, size_t rest = 0);
  void to_target(const code::Instruction& branch);

  UnwindTables unwind_{kUnwindForms};
  std::vector<uint32_t> import_thunks_;
  std::vector<LinkAddress> call_ends_;
};

}  // namespace sonde::patch::x86_64
