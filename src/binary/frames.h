// What a module's unwind tables say about its code: where functions lie, where their return address
// is at each instruction, and where exceptions land.
#pragma once

#include <cstdint>
#include <vector>

#include "binary/module.h"

namespace sonde::binary {

// From `begin` on, the canonical frame address is a register plus an offset.
struct FrameRow {
  static constexpr uint32_t kComputed = UINT32_MAX;
  LinkAddress begin;
  uint32_t base = kComputed;  // A DWARF register number.
  int64_t offset = 0;
  bool outermost = false;  // There is no return address.
};

// An FDE.
struct Frame {
  LinkRange range;
  LinkAddress lsda;     // 0 if it has none.
  LinkAddress follows;  // The start of the FDE before it in the table.
  Bytes program;
  uint32_t common = 0;  // Which CIE.
  bool signal = false;  // It describes a signal-return trampoline.
};

// An exception that leaves `range` lands at `pad`.
struct Landing {
  LinkRange range;
  LinkAddress pad;
};

class Frames {
 public:
  // A CIE.
  struct Common {
    LinkAddress address;
    unsigned word_size = 0;
    uint64_t code_unit = 1;
    int64_t data_unit = 1;
    uint64_t return_column = 0;
    uint8_t address_encoding = 0;
    uint8_t lsda_encoding = 0xff;
    bool augmented = false;
    bool signal = false;
    FrameRow first;
  };

  Frames() = default;
  // Throws an Error if the tables are malformed.
  explicit Frames(const Module& module);

  [[nodiscard]] const std::vector<Frame>& all() const { return frames_; }  // By address.
  [[nodiscard]] const Frame* at(LinkAddress address) const;

  // Replaces `rows` with those of a frame, of which there is at least one.
  void read_rows(const Frame& frame, std::vector<FrameRow>& rows) const;
  [[nodiscard]] FrameRow row_at(const Frame& frame, LinkAddress address) const;

  // Whether the stack is as a call leaves it.
  [[nodiscard]] bool as_called(const FrameRow& row) const;

 private:
  std::vector<Common> commons_;  // By address.
  std::vector<Frame> frames_;
  FrameRow called_;
};

std::vector<Landing> read_landings(const Module& module, const Frame& frame);

}  // namespace sonde::binary
