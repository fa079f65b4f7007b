#include "patch/arm/thunks.h"

namespace sonde::patch::arm {
namespace {

using abi::Entrance;
using code::Instruction;
using code::arm::kIp;
using code::arm::kLr;
using code::arm::kPc;
using code::arm::kSp;
using code::arm::Place;
using Base = abi::Fixup::Base;

constexpr uint32_t kIpAndLr = 1U << kIp | 1U << kLr;

}  // namespace

// A load reaches only 4 KB, so the thunks branch to these: one for each entrance and state.
void Thunks::write_gates() {
  gates_ = area_.size();
  for (const bool thumb : {false, true}) {
    use_state_for(thumb);
    for (uint8_t i = 0; i < abi::kEntrances; ++i) {
      Entrance{i} == Entrance::kCall ? add_row(0, 8, Row::kIpAndLr) : add_row(0);
      code_.load_from_area(kPc, offset_of(Entrance{i}));
    }
    code_.end_run();
  }
}

uint32_t Thunks::gate_to(Entrance entrance) const {
  return gates_ + 4 * (static_cast<uint32_t>(entrance) + (code_.thumb() ? abi::kEntrances : 0));
}

void Thunks::write_imports() {
  if (!layout_.moved().any_in(layout_.map().bounds()) && probes_.imports.empty()) return;
  write_gates();
  for (const ImportProbe& import : probes_.imports) {
    import_thunks_.push_back(area_.size());
    code_.use(false);
    write_call_probe({.function = import.function, .import = import.name}, import.rule);
    // By ip, the loader tells which slot is yet to be filled.
    code_.load_constant(kIp, import.slot.value, Base::kModule);
    code_.load(kPc, kIp);
    code_.end_run();
  }
}

void Thunks::write_entry(const EntryProbe& entry) {
  entry_ = entry.point;
  use_state_for(cpu_.is_thumb(entry.point));
  if (entry.function != abi::kNoFunction) {
    write_call_probe(
        {.function = entry.function, .from_traced_code_only = entry.from_traced_code_only},
        entry.rule);
  }
  if (!entry.wrapper) return;
  add_row(0);
  if (entry.wrapper == Entrance::kCancellable) return code_.jump(gate_to(*entry.wrapper));
  const uint32_t original = code_.load_address_ahead(3);
  code_.jump(gate_to(*entry.wrapper));
  code_.arrive(original);
}

void Thunks::write_call_probe(abi::Probe probe, abi::ReturnRule rule) {
  add_row(0);
  code_.push(kIpAndLr);
  add_row(0, 8, Row::kIpAndLr);
  const uint32_t resume = code_.load_address_ahead(kLr);
  code_.jump(gate_to(Entrance::kCall));
  if (!code_.thumb()) code_.put16(0);
  code_.put16(rule_byte(probe, rule) << 8);
  code_.arrive(resume);
  probe.resume = code_.pointer_to(area_.size());
  call_probes_.push_back(probe);
  add_row(0, 8);
  code_.put(0xe49dc008, 0xf85dcb08);  // ldr ip, [sp], #8
  add_row(0);
}

void Thunks::write_syscall(const Instruction& in, const SyscallProbe& probe) {
  const code::arm::Unit unit = cpu_.unit_at(in.address);
  const bool stays = layout_.stays(in.address);
  const Op& svc = unit.last();
  const uint32_t after = Place::at(svc.end(), svc.thumb).pointer;
  if (!stays || unit.has_if_then || svc.is_conditional()) {
    // The probes must share a condition, so such a call is made here in any case.
    write_unit(in, &probe);
    if (stays) write_way_back(in);
    mark_after();
    return;
  }
  const uint32_t site = Place::at(svc.address, svc.thumb).pointer;
  use_state_for(svc.thumb);
  write_syscall_probe(Entrance::kBeforeSyscall, probe.after ? 1 : 0, site);
  jump_to_module(site);
  code_.end_run();
  mark_after();
  if (!probe.after) return;
  use_state_for(svc.thumb);
  write_syscall_probe(Entrance::kAfterSyscall, probe.number.value_or(UINT32_MAX), after);
}

void Thunks::write_probed_svc(const Op& op, SyscallProbe probe) {
  const uint32_t site = Place::at(op.address, op.thumb).pointer;
  const bool thumb = code_.thumb();
  use_state_for(thumb);
  write_syscall_probe(Entrance::kBeforeSyscall, probe.after ? 1 : 0, site);
  code_.thumb() ? code_.put16(0xdf00) : code_.put_wide(0xef000000);  // svc 0
  if (probe.after) {
    write_syscall_probe(Entrance::kAfterSyscall, probe.number.value_or(UINT32_MAX), site + op.size);
  }
  code_.use(thumb);
}

void Thunks::write_syscall_probe(Entrance entrance, uint32_t argument, uint32_t original) {
  add_row(original);
  code_.push(kIpAndLr);
  add_row(original, 8, Row::kIpAndLr);
  code_.load_constant(kIp, argument);
  code_.call(gate_to(entrance));
  code_.pop(kIpAndLr);
  add_row(original);
}

void Thunks::write_copy(const Instruction& in, const ImportUse* use) {
  if (use == nullptr) return write_unit(in, nullptr);
  code_.use(false);
  add_row(0);
  code_.jump(import_thunks_[use->import]);
  code_.end_run();
}

void Thunks::write_way_back(const Instruction& last) {
  const Place next = place_after(cpu_.unit_at(last.address));
  add_row(next.pointer);
  use_state_for(next.thumb());
  jump_to_module(next.pointer);
  code_.end_run();
}

uint32_t Thunks::add_landing(Label label) {
  const uint32_t landing = area_.size();
  const uint32_t original =
      layout_.is_entry(label.address) ? 0 : Place::at(label.address.value, true).pointer;
  code_.use(false);
  add_row(original, 8, Row::kIpAndLr);
  code_.load(kLr, kSp, 4);
  code_.put_wide(0xe28dd008);  // add sp, sp, #8
  add_row(original);
  if (const uint32_t copy = code_.pointer_to(offset_of(label)); copy % 2 == 0) {
    code_.jump(copy);
  } else {
    code_.jump_to_next_word();
    area_.put(Base::kArea, copy);
  }
  code_.end_run();
  return landing;
}

// A word that waits for an address is all zeros, and no jump is.
void Thunks::link(uint32_t field, uint32_t offset) {
  if (area_.bytes[field + 3] == 0) {
    area_.set32(field, code_.pointer_to(offset));
  } else {
    code_.aim(field, offset);
  }
}

void Thunks::add_row(uint32_t original, uint16_t pushed, Row::Saved saved) {
  if (!rows_.empty() && rows_.back().offset == area_.size()) rows_.pop_back();
  if (rows_.empty() || rows_.back().original != original || rows_.back().pushed != pushed ||
      rows_.back().saved != saved) {
    rows_.push_back({area_.size(), original, pushed, saved});
  }
}

uint32_t Thunks::append_unwind_tables() {
  code_.end_run();
  code_.use(false);
  const uint32_t index = area_.size();
  const abi::arm::UnwindIndex usual{};
  area_.put32((0 - index) & INT32_MAX);
  area_.put32(usual.table);
  area_.put32(usual.routine);
  code_.jump(gate_to(Entrance::kPersonality));
  area_.put32(rows_.size());
  for (const Row& row : rows_) {
    area_.put32(row.offset);
    row.original != 0 ? area_.put(Base::kModule, row.original) : area_.put32(0);
    area_.put32(row.pushed | row.saved << 16);
  }
  return index;
}

}  // namespace sonde::patch::arm
