#include "patch/unwind_tables.h"

#include <dwarf.h>

#include <array>

namespace sonde::patch {
namespace {

constexpr uint8_t kRelative = DW_EH_PE_pcrel | DW_EH_PE_sdata4;

// An unwinder runs through an FDE's rows one by one, but each FDE costs 28 bytes.
constexpr uint32_t kCodePerEntry = 512;

// The fields of an FDE.
constexpr uint32_t kBeginField = 8;
constexpr uint32_t kSizeField = 12;

}  // namespace

UnwindTables::UnwindTables(UnwindForms forms) : forms_(forms) {
  const uint8_t sp = forms.stack_pointer;
  const uint8_t pc = forms.program_counter;
  leaf_common_ = add_common(std::to_array<uint8_t>({'z', 'R'}), pc,
                            std::to_array<uint8_t>({DW_CFA_def_cfa, sp, forms.word_size,  //
                                                    DW_CFA_offset_extended, pc, 1}));
  copy_common_ = add_common(
      std::to_array<uint8_t>({'z', 'R', 'S'}), pc,
      std::to_array<uint8_t>({DW_CFA_def_cfa, sp, forms.cfa_bias,  //
                              DW_CFA_val_expression, sp, 2,
                              static_cast<uint8_t>(DW_OP_lit0 + forms.cfa_bias), DW_OP_minus}));
}

uint32_t UnwindTables::add_common(Bytes augmentation, uint8_t return_column, Bytes program) {
  const uint32_t record = table_.size();
  table_.put32(0);  // The length.
  table_.put32(0);  // It is a CIE.
  table_.put({1});  // The version.
  table_.put(augmentation);
  const auto data_unit = static_cast<uint8_t>(0x80 - forms_.word_size);  // Negative, in LEB128.
  table_.put({0, 1, data_unit, return_column, 1, kRelative});
  table_.put(program);
  end_record(record);
  return record;
}

void UnwindTables::open(uint32_t common, uint32_t begin) {
  entries_.push_back({begin, table_.size()});
  table_.put32(0);  // The length.
  table_.put32(table_.size() - common);
  table_.put32(0);  // kBeginField.
  table_.put32(0);  // kSizeField.
  table_.put({0});  // No augmentation data.
}

void UnwindTables::close(uint32_t end) {
  const Entry entry = entries_.back();
  table_.set32(entry.record + kSizeField, end - entry.begin);
  end_record(entry.record);
  row_.reset();
}

void UnwindTables::end_record(uint32_t record) {
  table_.align(4, DW_CFA_nop);
  table_.set32(record, table_.size() - record - 4);
}

void UnwindTables::add_leaf(uint32_t begin, uint32_t end, Bytes program) {
  open(leaf_common_, begin);
  table_.put(program);
  close(end);
}

void UnwindTables::copy_at(uint32_t offset, LinkAddress original) {
  if (row_ && row_->depth == 0 &&
      original == row_->original + (row_->advances ? offset - row_->offset : 0)) {
    return;
  }
  add_row({offset, original, true, 0});
}

void UnwindTables::hold_at(uint32_t offset, LinkAddress original, uint32_t depth) {
  if (row_ && !row_->advances && row_->original == original && row_->depth == depth) return;
  add_row({offset, original, false, depth});
}

void UnwindTables::hold_with_link_saved(uint32_t offset, LinkAddress original, uint32_t depth) {
  add_row({offset, original, false, depth, true});
}

void UnwindTables::add_row(Row row) {
  if (row_ && (row.offset - entries_.back().begin >= kCodePerEntry ||
               row.offset - row_->offset > UINT8_MAX)) {
    close(row.offset);
  }
  if (!row_) {
    open(copy_common_, row.offset);
  } else if (const auto distance = static_cast<uint8_t>(row.offset - row_->offset); distance < 64) {
    table_.put({static_cast<uint8_t>(DW_CFA_advance_loc | distance)});
  } else {
    table_.put({DW_CFA_advance_loc1, distance});
  }
  if (row.depth != (row_ ? row_->depth : 0)) {
    const uint32_t cfa = row.depth + forms_.cfa_bias;  // In two bytes of LEB128.
    table_.put(
        {DW_CFA_def_cfa_offset, static_cast<uint8_t>(cfa | 0x80), static_cast<uint8_t>(cfa >> 7)});
  }
  const uint8_t pc = forms_.program_counter;
  const uint8_t link = forms_.link_register;
  if (row.link_saved) {
    const auto below_cfa = static_cast<uint8_t>(DW_OP_lit0 + forms_.cfa_bias + forms_.word_size);
    table_.put({DW_CFA_expression, link, 2, below_cfa, DW_OP_minus});
  } else if (row_ && row_->link_saved) {
    table_.put({DW_CFA_same_value, link});
  }
  if (row.original == kLastCall) {
    table_.put(
        {DW_CFA_val_expression, pc, 2, static_cast<uint8_t>(DW_OP_breg0 + link), 0x7c});  // -4
  } else if (row.advances) {
    table_.put(
        {DW_CFA_val_expression, pc, 8, static_cast<uint8_t>(DW_OP_breg0 + pc), 0, DW_OP_const4s});
    table_.put(abi::Fixup::Base::kToModule, row.original.value - row.offset);
    table_.put({DW_OP_plus});
  } else if (!row_ || row_->advances || row_->original != row.original) {
    table_.put({DW_CFA_val_expression, pc, static_cast<uint8_t>(1 + forms_.word_size), DW_OP_addr});
    table_.put(abi::Fixup::Base::kModule, row.original.value,
               forms_.word_size == 8 ? abi::Fixup::Field::k64 : abi::Fixup::Field::k32);
  }
  row_ = row;
}

uint32_t UnwindTables::append_to(Buffer& area) {
  if (row_) close(area.size());
  table_.put32(0);  // The end of the table.
  area.align(8, 0);
  const uint32_t table = area.size();
  for (const Entry entry : entries_) {
    const uint32_t field = entry.record + kBeginField;
    table_.set32(field, entry.begin - (table + field));
  }
  area.append(table_);

  const uint32_t index = area.size();
  area.put({1, kRelative, DW_EH_PE_udata4, DW_EH_PE_datarel | DW_EH_PE_sdata4});
  area.put32(table - area.size());
  area.put32(entries_.size());
  for (const Entry entry : entries_) {
    area.put32(entry.begin - index);
    area.put32(table + entry.record - index);
  }
  return index;
}

}  // namespace sonde::patch
