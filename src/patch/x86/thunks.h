// The part of the area that x86-64 and i386 write alike: their branches are the same.
#pragma once

#include <cstdint>
#include <vector>

#include "patch/area_writer.h"
#include "patch/patch_list.h"
#include "patch/unwind_tables.h"

namespace sonde::patch::x86 {

inline constexpr uint8_t kJumpNear = 0xe9;
inline constexpr uint8_t kJumpShort = 0xeb;
inline constexpr uint8_t kCallNear = 0xe8;
inline constexpr uint8_t kLea = 0x8d;
inline constexpr uint8_t kTrap = 0xcc;

// What the field of an instruction that names an address is relative to.
LinkAddress origin_of(const code::Instruction& in, Bytes bytes);

class Thunks : public AreaWriter {
 public:
  // Where a call through an import's slot is to go, or what a load from it is to give.
  [[nodiscard]] virtual uint32_t thunk_for(const ImportUse& use) const {
    return import_thunks_[use.import];
  }
  // For a load that has not moved.
  virtual void retarget_load(const ImportUse& use, PatchList& patches) const = 0;
  // Whatever else the copies need in the module.
  virtual void add_patches(PatchList& /*patches*/) const {}

 protected:
  Thunks(const Layout& layout, const Probes& probes, UnwindForms forms)
      : AreaWriter(layout, probes), unwind_(forms), word_size_(forms.word_size) {}

  virtual void write_syscall_probe(abi::Entrance entrance, uint32_t argument,
                                   LinkAddress original) = 0;
  // Copies what is no direct branch and no call. With a `use`, it is a load.
  virtual void write_plain(const code::Instruction& in, Bytes bytes, const ImportUse* use) = 0;
  virtual void write_call(const code::Instruction& in, Bytes bytes, const ImportUse* use) = 0;

  // Pushes a word for a moved call's return address, and gives the offset that it holds.
  uint32_t write_balancing_call(const code::Instruction& in);

  // Each writes the displacement that ends an instruction, or is followed by `rest` more bytes.
  void to_area(uint32_t offset) { area_.put32(offset - (area_.size() + 4)); }
  void to_module(LinkAddress target, size_t rest = 0);
  void to_target(const code::Instruction& branch);

  UnwindTables unwind_;
  std::vector<uint32_t> import_thunks_;

 private:
  void write_syscall(const code::Instruction& in, const SyscallProbe& probe) final;
  void write_copy(const code::Instruction& in, const ImportUse* use) final;
  void write_way_back(const code::Instruction& last) final;
  void link(uint32_t field, uint32_t offset) final;
  uint32_t append_unwind_tables() final { return unwind_.append_to(area_); }

  void write_branch(const code::Instruction& in, Bytes bytes);

  uint8_t word_size_;
};

}  // namespace sonde::patch::x86
