// Writes the area: the probes that abi/arm64/thunk.h describes, and the copies of what moved.
#pragma once

#include <cstdint>
#include <unordered_map>

#include "code/arm64/encoding.h"
#include "patch/area_writer.h"
#include "patch/unwind_tables.h"

namespace sonde::patch::arm64 {

using code::arm64::kSize;
using code::arm64::Word;

inline constexpr uint32_t kBranch = 0x14000000;

// b or bl. The distance wraps around.
constexpr uint32_t branch(uint64_t distance, bool is_call = false) {
  return abi::add_to_field(kBranch | uint32_t{is_call} << 31, abi::Fixup::Field::kArm64Branch,
                           distance);
}

class Thunks final : public AreaWriter {
 public:
  Thunks(const Layout& layout, const Probes& probes) : AreaWriter(layout, probes) {}

  [[nodiscard]] uint32_t import_thunk(const ImportUse& use) const {
    return import_thunks_.at(key_of(use));
  }

 private:
  void write_imports() override;
  void write_entry(const EntryProbe& entry) override;
  void write_syscall(const code::Instruction& in, const SyscallProbe& probe) override;
  void write_copy(const code::Instruction& in, const ImportUse* use) override;
  void write_way_back(const code::Instruction& last) override;
  void link(uint32_t field, uint32_t offset) override {
    area_.set32(field, branch(offset - field));
  }
  uint32_t append_unwind_tables() override { return unwind_.append_to(area_); }

  void write_call_probe(abi::Probe probe, abi::ReturnRule rule, LinkAddress original);
  void write_wrapper(abi::Entrance wrapper);
  void write_syscall_probe(abi::Entrance entrance, uint32_t argument, LinkAddress original);
  void write_conditional(const code::Instruction& in, Word word);
  void write_call(const code::Instruction& in, Word word, const ImportUse* use);
  void write_literal_load(const code::Instruction& in, Word word);

  void load_entrance(code::Register into, abi::Entrance entrance);
  void load_page(code::Register into, LinkAddress target);
  void load_address(code::Register into, LinkAddress target);
  void avoid_page_end();
  void jump_to_module(LinkAddress target);
  void jump_to_target(const code::Instruction& in);

  [[nodiscard]] Word word_at(LinkAddress address) const;
  [[nodiscard]] uint64_t key_of(const ImportUse& use) const;

  UnwindTables unwind_{{.word_size = 8,
                        .stack_pointer = 31,
                        .program_counter = 32,
                        .link_register = 30,
                        .cfa_bias = 3}};
  std::unordered_map<uint64_t, uint32_t> import_thunks_;  // By the import and the last branch.
};

}  // namespace sonde::patch::arm64
