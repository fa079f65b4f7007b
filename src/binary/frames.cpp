// libdw can read these tables too, but it allocates for every row that it is asked about, and the
// planner wants the rows of every function while the program waits to start.
#include "binary/frames.h"

#include <dwarf.h>
#include <elf.h>

#include <algorithm>
#include <array>
#include <string>

#include "binary/dwarf_cursor.h"

namespace sonde::binary {
namespace {

// Follows the rules for the frame address and the return address, and passes over all others.
class RowMachine {
 public:
  RowMachine(const Frames::Common& common, Bytes program, LinkAddress start)
      : common_(common), in_(program, start, common.word_size), row_(common.first) {
    row_.begin = start;
  }

  [[nodiscard]] const FrameRow& row() const { return row_; }

  // Runs until row() is complete, and gives the distance to the next; 0 at the end.
  uint64_t run() {
    row_.begin = row_.begin + distance_;
    distance_ = 0;
    while (distance_ == 0 && !in_.done()) distance_ = step() * common_.code_unit;
    return distance_;
  }

 private:
  uint64_t step() {
    const auto operation = in_.fixed<uint8_t>();
    switch (operation >= DW_CFA_advance_loc ? operation & 0xc0 : operation) {
      case DW_CFA_advance_loc:
        return operation & 0x3f;
      case DW_CFA_advance_loc1:
        return in_.fixed<uint8_t>();
      case DW_CFA_advance_loc2:
        return in_.fixed<uint16_t>();
      case DW_CFA_advance_loc4:
        return in_.fixed<uint32_t>();
      case DW_CFA_def_cfa:
        row_.base = static_cast<uint32_t>(in_.uleb());
        [[fallthrough]];
      case DW_CFA_def_cfa_offset:
        row_.offset = static_cast<int64_t>(in_.uleb());
        break;
      case DW_CFA_def_cfa_sf:
        row_.base = static_cast<uint32_t>(in_.uleb());
        [[fallthrough]];
      case DW_CFA_def_cfa_offset_sf:
        row_.offset = static_cast<int64_t>(static_cast<uint64_t>(in_.sleb()) * common_.data_unit);
        break;
      case DW_CFA_def_cfa_register:
        row_.base = static_cast<uint32_t>(in_.uleb());
        break;
      case DW_CFA_def_cfa_expression:
        row_.base = FrameRow::kComputed;
        in_.take(in_.uleb());
        break;
      case DW_CFA_undefined:
        if (in_.uleb() == common_.return_column) row_.outermost = true;
        break;
      case DW_CFA_remember_state:
        remembered_[depth_++ % remembered_.size()] = row_;
        break;
      case DW_CFA_restore_state: {
        const LinkAddress begin = row_.begin;
        if (depth_ > 0) row_ = remembered_[--depth_ % remembered_.size()];
        row_.begin = begin;
        break;
      }
      case DW_CFA_expression:
      case DW_CFA_val_expression:
        in_.uleb();
        in_.take(in_.uleb());
        break;
      case DW_CFA_offset_extended:
      case DW_CFA_offset_extended_sf:
      case DW_CFA_GNU_negative_offset_extended:
      case DW_CFA_register:
      case DW_CFA_val_offset:
      case DW_CFA_val_offset_sf:
        in_.uleb();
        [[fallthrough]];
      case DW_CFA_offset:
      case DW_CFA_restore_extended:
      case DW_CFA_same_value:
      case DW_CFA_GNU_args_size:
        in_.uleb();
        break;
      case DW_CFA_restore:
      case DW_CFA_nop:
      case DW_CFA_GNU_window_save:
        break;
      default:  // Nothing can be known from here on.
        row_.base = FrameRow::kComputed;
        in_.take(in_.rest().size());
    }
    return 0;
  }

  const Frames::Common& common_;
  DwarfCursor in_;
  FrameRow row_;
  uint64_t distance_ = 0;
  std::array<FrameRow, 4> remembered_;  // Compilers nest no deeper than one.
  size_t depth_ = 0;
};

Frames::Common read_common(DwarfCursor in, LinkAddress address, unsigned word_size) {
  Frames::Common common{.address = address, .word_size = word_size};
  const auto version = in.fixed<uint8_t>();
  std::string letters;
  while (const auto letter = in.fixed<char>()) letters += letter;
  if (version >= 4) in.take(2);  // The sizes of an address and of a segment selector.
  common.code_unit = in.uleb();
  common.data_unit = in.sleb();
  common.return_column = version == 1 ? in.fixed<uint8_t>() : in.uleb();
  common.augmented = letters.starts_with('z');
  if (common.augmented) {
    DwarfCursor data = in.take(in.uleb());
    for (const char letter : letters) {
      if (letter == 'L') common.lsda_encoding = data.fixed<uint8_t>();
      if (letter == 'R') common.address_encoding = data.fixed<uint8_t>();
      if (letter == 'P') data.number(data.fixed<uint8_t>());
      if (letter == 'S') common.signal = true;
    }
  }
  RowMachine machine(common, in.rest(), {});
  machine.run();
  common.first = machine.row();
  return common;
}

struct Table {
  DwarfCursor entries;
  uint64_t most_frames = UINT64_MAX;
};

Table find_table(const Module& module) {
  const unsigned word_size = module.word_size();
  if (const Section* section = module.section(".eh_frame")) {
    return {{section->bytes, section->range.begin, word_size}};
  }
  const LinkAddress index = module.unwind_index();
  if (index.value == 0) return {{{}, {}, word_size}};
  DwarfCursor in(module.bytes_at(index), index, word_size);
  const auto [version, start_encoding, count_encoding, unused] = in.fixed<std::array<uint8_t, 4>>();
  const LinkAddress start = in.pointer(start_encoding);
  return {{module.bytes_at(start), start, word_size},
          count_encoding == DW_EH_PE_omit ? UINT64_MAX : in.number(count_encoding)};
}

}  // namespace

Frames::Frames(const Module& module) {
  if (module.machine() == EM_AARCH64) called_ = {.base = 31, .offset = 0};  // sp
  if (module.machine() == EM_X86_64) called_ = {.base = 7, .offset = 8};    // rsp + 8
  if (module.machine() == EM_386) called_ = {.base = 4, .offset = 4};       // esp + 4
  if (module.machine() == EM_ARM) called_ = {.base = 13, .offset = 0};      // sp
  auto [table, most_frames] = find_table(module);
  frames_.reserve(std::min<size_t>(table.rest().size() / 32, 1 << 20));
  LinkAddress previous;
  while (table.rest().size() >= 4 && frames_.size() < most_frames) {
    const LinkAddress address = table.address();
    const auto size = table.fixed<uint32_t>();
    if (size == 0) break;
    DwarfCursor in = table.take(size);
    const auto back = in.fixed<uint32_t>();
    if (back == 0) {
      commons_.push_back(read_common(in, address, module.word_size()));
      continue;
    }
    const LinkAddress wanted = address + 4 - back;
    const auto common = std::ranges::lower_bound(commons_, wanted, {}, &Common::address);
    if (common == commons_.end() || common->address != wanted) in.malformed();

    Frame frame{.follows = previous,
                .common = static_cast<uint32_t>(common - commons_.begin()),
                .signal = common->signal};
    frame.range.begin = in.pointer(common->address_encoding);
    frame.range.end = frame.range.begin + in.number(common->address_encoding);
    if (common->augmented) {
      DwarfCursor data = in.take(in.uleb());
      if (common->lsda_encoding != DW_EH_PE_omit && !data.done()) {
        frame.lsda = data.pointer(common->lsda_encoding);
      }
    }
    frame.program = in.rest();
    previous = frame.range.begin;
    if (frame.range.begin < frame.range.end) frames_.push_back(frame);
  }
  // Long runs are in order already, which a merge sort is quick to find.
  std::ranges::stable_sort(frames_, {}, [](const Frame& frame) { return frame.range.begin; });
}

const Frame* Frames::at(LinkAddress address) const {
  const auto next = std::ranges::upper_bound(frames_, address, {},
                                             [](const Frame& frame) { return frame.range.begin; });
  return next != frames_.begin() && next[-1].range.contains(address) ? &next[-1] : nullptr;
}

void Frames::read_rows(const Frame& frame, std::vector<FrameRow>& rows) const {
  rows.clear();
  RowMachine machine(commons_[frame.common], frame.program, frame.range.begin);
  for (bool more = true; more;) {
    more = machine.run() != 0;
    rows.push_back(machine.row());
  }
}

FrameRow Frames::row_at(const Frame& frame, LinkAddress address) const {
  RowMachine machine(commons_[frame.common], frame.program, frame.range.begin);
  for (;;) {
    const uint64_t distance = machine.run();
    if (distance == 0 || distance > address - machine.row().begin) return machine.row();
  }
}

bool Frames::as_called(const FrameRow& row) const {
  return !row.outermost && row.base == called_.base && row.offset == called_.offset;
}

std::vector<Landing> read_landings(const Module& module, const Frame& frame) {
  std::vector<Landing> landings;
  if (frame.lsda.value == 0) return landings;
  try {
    DwarfCursor in(module.bytes_at(frame.lsda), frame.lsda, module.word_size());
    const auto base_encoding = in.fixed<uint8_t>();
    const LinkAddress base =
        base_encoding == DW_EH_PE_omit ? frame.range.begin : in.pointer(base_encoding);
    if (in.fixed<uint8_t>() != DW_EH_PE_omit) in.uleb();  // Where the types are.
    const auto encoding = in.fixed<uint8_t>();
    for (DwarfCursor sites = in.take(in.uleb()); !sites.done();) {
      const LinkAddress begin = frame.range.begin + sites.number(encoding);
      const LinkAddress end = begin + sites.number(encoding);
      const uint64_t pad = sites.number(encoding);
      sites.uleb();  // The action.
      if (!frame.range.contains(begin)) break;
      if (pad != 0) landings.push_back({{begin, end}, base + pad});
    }
  } catch (const Error&) {
    // The format is the personality routine's own affair, so this one need not be malformed.
    return landings;
  }
  return landings;
}

}  // namespace sonde::binary
