// Writes the area: the probes that abi/arm/thunk.h describes, and the copies of what moved.
#pragma once

#include <cstdint>
#include <vector>

#include "abi/arm/thunk.h"
#include "code/arm/cpu.h"
#include "patch/area_writer.h"
#include "patch/arm/assembler.h"

namespace sonde::patch::arm {

inline const code::arm::Cpu& cpu_of(const code::CodeMap& map) {
  return static_cast<const code::arm::Cpu&>(map.cpu());
}

class Thunks final : public AreaWriter {
 public:
  Thunks(const Layout& layout, const Probes& probes)
      : AreaWriter(layout, probes), cpu_(cpu_of(layout.map())), code_(area_) {}

  [[nodiscard]] uint32_t import_thunk(uint32_t import) const { return import_thunks_[import]; }
  // Where the module must get Thumb's `blx lr`, which ends a moved call.
  [[nodiscard]] const std::vector<LinkAddress>& call_ends() const { return call_ends_; }
  [[nodiscard]] bool is_thumb(uint32_t offset) const { return code_.pointer_to(offset) % 2 != 0; }
  // Thumb-1 gets here by `push {r0, lr}; blx`. This adds what undoes that, and gives its offset.
  uint32_t add_landing(Label label);

 private:
  using Op = code::arm::Op;
  using Row = abi::arm::UnwindRow;

  void write_imports() override;
  void write_entry(const EntryProbe& entry) override;
  void write_syscall(const code::Instruction& in, const SyscallProbe& probe) override;
  void write_copy(const code::Instruction& in, const ImportUse* use) override;
  void write_way_back(const code::Instruction& last) override;
  void link(uint32_t field, uint32_t offset) override;
  [[nodiscard]] uint32_t pointer_to(uint32_t offset) const override {
    return code_.pointer_to(offset);
  }
  uint32_t append_unwind_tables() override;

  void write_gates();
  [[nodiscard]] uint32_t gate_to(abi::Entrance entrance) const;
  void write_call_probe(abi::Probe probe, abi::ReturnRule rule);
  void write_syscall_probe(abi::Entrance entrance, uint32_t argument, uint32_t original);
  // From here on, the thread is as good as at `original`; see UnwindRow.
  void add_row(uint32_t original, uint16_t pushed = 0, Row::Saved saved = Row::kNothing);
  // Takes the state in which to write new instructions among those of the given one.
  void use_state_for(bool thumb) { code_.use(thumb && cpu_.has_thumb2()); }

  // copies.cpp
  void write_unit(const code::Instruction& in, const SyscallProbe* probe);
  void write_op(const code::Instruction& in, const code::arm::Unit& unit, const Op& op,
                const SyscallProbe* probe);
  void write_probed_svc(const Op& op, SyscallProbe probe);
  void write_jump(const code::Instruction& in, const Op& op);
  void write_call(const code::Instruction& in, const Op& op);
  void jump_by_word(Label label);
  void write_push_of_pc(const Op& op);
  void write_relative(const Op& op);
  void jump_to_module(uint32_t pointer);

  const code::arm::Cpu& cpu_;
  Assembler code_;
  uint32_t gates_ = 0;
  LinkAddress entry_;  // Of the function whose probe came last.
  std::vector<Row> rows_;
  std::vector<uint32_t> import_thunks_;
  std::vector<LinkAddress> call_ends_;
};

}  // namespace sonde::patch::arm
