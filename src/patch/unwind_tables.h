// Unwind tables for the thunks, so that a signal handler may throw or cancel from any of them.
//
// To copy each function's own tables would be large, and its LSDA would not cover the copy. Instead
// a thunk is a frame of no size whose "return address" is the instruction that it stands for. It is
// marked as a signal frame, so the unwinder looks up that very address and not the one before.
// libgcc tells frames apart by their CFA, so this one's is the stack pointer plus 1, and a rule of
// its own restores the stack pointer.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "base/units.h"
#include "patch/buffer.h"

namespace sonde::patch {

// Registers go by their DWARF numbers.
struct UnwindForms {
  uint8_t word_size = 0;
  uint8_t stack_pointer = 0;
  uint8_t program_counter = 0;
  uint8_t link_register = 0;  // If it has one.
  // From the stack pointer to a thunk's CFA. libgcc takes 1 off that to identify the next frame,
  // which must differ from its caller even if a call pushes nothing, and from a stub.
  uint8_t cfa_bias = 1;
};

// Offsets are in the area, and never go back.
class UnwindTables {
 public:
  explicit UnwindTables(UnwindForms forms);

  // This range has a return address on top of the stack, and stands for no instruction. A
  // `program` of DW_CFA operations may say otherwise.
  void add_leaf(uint32_t begin, uint32_t end, Bytes program = {});

  // The instruction at `offset` is a copy of the one at `original`. Not for a CPU with a link
  // register, whose unwinders do not agree on how to read the program counter.
  void copy_at(uint32_t offset, LinkAddress original);
  // All from `offset` on is about to run `original`, with `depth` more bytes on the stack.
  void hold_at(uint32_t offset, LinkAddress original, uint32_t depth = 0);
  // Likewise, with the link register in the first word that was pushed.
  void hold_with_link_saved(uint32_t offset, LinkAddress original, uint32_t depth);
  // As `original`: the call, of four bytes, that has just set the link register.
  static constexpr LinkAddress kLastCall{UINT64_MAX};

  // Appends .eh_frame and .eh_frame_hdr to the area, whose code ends here. Gives the latter's
  // offset.
  uint32_t append_to(Buffer& area);

 private:
  struct Entry {
    uint32_t begin = 0;   // Of the code.
    uint32_t record = 0;  // Of its FDE, in table_.
  };
  struct Row {
    uint32_t offset = 0;
    LinkAddress original;
    bool advances = false;  // With the instruction pointer.
    uint32_t depth = 0;
    bool link_saved = false;
  };

  uint32_t add_common(Bytes augmentation, uint8_t return_column, Bytes program);
  void open(uint32_t common, uint32_t begin);
  void close(uint32_t end);
  void end_record(uint32_t record);
  void add_row(Row row);

  UnwindForms forms_;
  Buffer table_;
  uint32_t leaf_common_ = 0;
  uint32_t copy_common_ = 0;
  std::vector<Entry> entries_;
  std::optional<Row> row_;  // The last of the open FDE.
};

}  // namespace sonde::patch
