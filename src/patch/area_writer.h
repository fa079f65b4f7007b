// The order in which any CPU writes its area: the entrances, a thunk for each import, and then a
// copy of each instruction that moved, behind its probes. A CPU supplies the instructions.
#pragma once

#include <cstdint>
#include <vector>

#include "patch/buffer.h"
#include "patch/layout.h"
#include "patch/probes.h"

namespace sonde::patch {

class AreaWriter {
 public:
  virtual ~AreaWriter() = default;

  void write_all();
  [[nodiscard]] uint32_t offset_of(Label label) const;
  void move_into(abi::Plan& plan);

 protected:
  AreaWriter(const Layout& layout, const Probes& probes) : layout_(layout), probes_(probes) {}

  virtual void write_imports() = 0;
  virtual void write_entry(const EntryProbe& entry) = 0;
  // Calls mark_after() past the instruction, or past the jump to it if it stays in place.
  virtual void write_syscall(const code::Instruction& in, const SyscallProbe& probe) = 0;
  virtual void write_copy(const code::Instruction& in, const ImportUse* use) = 0;
  // Goes on in the module, after the copy of `last`.
  virtual void write_way_back(const code::Instruction& last) = 0;
  // Completes what refer_to() left open at `field`, now that the label's offset is known.
  virtual void link(uint32_t field, uint32_t offset) = 0;
  // What a register holds that points to the code at that offset.
  [[nodiscard]] virtual uint32_t pointer_to(uint32_t offset) const { return offset; }
  // Gives Plan::unwind_index.
  virtual uint32_t append_unwind_tables() = 0;

  // Each of these is about what is written next.
  void refer_to(Label label) { references_.push_back({area_.size(), label}); }
  void mark_after() { copies_.back().after = area_.size(); }

  [[nodiscard]] static uint32_t offset_of(abi::Entrance entrance) {
    return static_cast<uint32_t>(entrance) * abi::kEntranceSize;
  }
  // The ReturnRule that the agent finds before a probe's `resume`.
  [[nodiscard]] static uint8_t rule_byte(const abi::Probe& probe, abi::ReturnRule rule) {
    return static_cast<uint8_t>(rule) |
           (probe.from_traced_code_only ? abi::kFromTracedCodeOnly : 0);
  }

  const Layout& layout_;
  const Probes& probes_;
  Buffer area_;
  std::vector<abi::Probe> call_probes_;

 private:
  struct Copy {
    LinkAddress original;
    uint32_t outer = 0;
    uint32_t inner = 0;
    uint32_t after = 0;
    uint8_t size = 0;
  };
  struct Reference {
    uint32_t field = 0;
    Label label;
  };

  void write_moved(const code::Instruction& in);

  std::vector<Copy> copies_;  // By original.
  std::vector<Reference> references_;
  // The first of each list that is not behind us.
  size_t next_entry_ = 0;
  size_t next_syscall_ = 0;
  size_t next_use_ = 0;
};

}  // namespace sonde::patch
