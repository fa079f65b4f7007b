#include "patch/x86_64/thunks.h"

#include <algorithm>

namespace sonde::patch::x86_64 {
namespace {

using code::Flow;
using code::Instruction;
using Base = abi::Fixup::Base;

constexpr uint8_t kTrap = 0xcc;
constexpr uint32_t kRedZone = 128;

}  // namespace

void Thunks::write_imports() {
  if (probes_.imports.empty()) return;
  area_.align(32, kTrap);
  const uint32_t begin = area_.size();
  for (const ImportProbe& import : probes_.imports) {
    import_thunks_.push_back(area_.size());
    area_.put({0xf3, 0x0f, 0x1e, 0xfa});  // endbr64, since a register may come to point here
    write_call_probe({.function = import.function, .import = import.name}, import.rule);
    area_.put({0xff, 0x25});  // jmp *slot(%rip)
    to_module(import.slot);
    area_.align(32, kTrap);
  }
  unwind_.add_leaf(begin, area_.size());
}

void Thunks::write_way_back(const Instruction& last) {
  unwind_.copy_at(area_.size(), last.end());
  area_.put({kJumpNear});
  to_module(last.end());
}

void Thunks::write_entry(const EntryProbe& entry) {
  unwind_.hold_at(area_.size(), entry.point);
  if (entry.function != abi::kNoFunction) {
    write_call_probe(
        {.function = entry.function, .from_traced_code_only = entry.from_traced_code_only},
        entry.rule);
  }
  if (!entry.wrapper) return;
  area_.put({0x48, kLea, 0x0d});  // lea original(%rip), %rcx
  refer_to({entry.point, Label::Side::kInner});
  area_.put32(0);
  if (entry.wrapper == abi::Entrance::kUnwindBacktrace) {
    area_.put({0x48, kLea, 0x15});  // lea _Unwind_GetIP(%rip), %rdx
    to_module(probes_.unwind_get_ip);
  }
  area_.put({0xff, 0x25});  // jmp *entrance(%rip)
  to_entrance(*entry.wrapper);
}

void Thunks::write_call_probe(abi::Probe probe, abi::ReturnRule rule) {
  area_.put({0x4c, 0x89, 0x5c, 0x24, 0xf8,  // mov %r11, -8(%rsp)
             0x4c, kLea, 0x1d, 7, 0, 0, 0,  // lea resume(%rip), %r11
             0xff, 0x25});                  // jmp *entrance(%rip)
  to_entrance(abi::Entrance::kCall);
  area_.put({rule_byte(probe, rule)});
  probe.resume = area_.size();
  call_probes_.push_back(probe);
}

void Thunks::write_syscall(const Instruction& in, const SyscallProbe& probe) {
  write_syscall_probe(abi::Entrance::kBeforeSyscall, probe.after ? 1 : 0, in.address);
  if (layout_.stays(in.address)) {
    area_.put({kJumpNear});
    to_module(in.address);
  } else {
    area_.put(layout_.map().module().bytes_in(in.range()));
  }
  mark_after();
  if (probe.after) {
    write_syscall_probe(abi::Entrance::kAfterSyscall, probe.number.value_or(UINT32_MAX), in.end());
  }
}

void Thunks::write_syscall_probe(abi::Entrance entrance, uint32_t argument, LinkAddress original) {
  unwind_.hold_at(area_.size(), original);
  area_.put({0x48, kLea, 0x64, 0x24, 0x80});  // lea -128(%rsp), %rsp
  unwind_.hold_at(area_.size(), original, kRedZone);
  area_.put({0xb9});  // mov $argument, %ecx
  area_.put32(argument);
  area_.put({0xff, 0x15});  // call *entrance(%rip)
  to_entrance(entrance);
  area_.put({0x48, kLea, 0xa4, 0x24, 0x80, 0, 0, 0});  // lea 128(%rsp), %rsp
  unwind_.hold_at(area_.size(), original);
}

void Thunks::write_copy(const Instruction& in, const ImportUse* use) {
  const Bytes bytes = layout_.map().module().bytes_in(in.range());
  if (in.is_call()) {
    write_call(in, bytes, use);
    return;
  }
  if (in.is_jump()) {
    write_branch(in, bytes);
    return;
  }
  unwind_.copy_at(area_.size(), in.address);
  if (use != nullptr) {
    if (in.flow == Flow::kIndirectJump) {
      area_.put({kJumpNear});
    } else {
      area_.put({bytes[0], kLea, bytes[2]});  // lea thunk(%rip), in place of the load
    }
    to_area(import_thunks_[use->import]);
  } else if (in.operand == code::Operand::kAddress && layout_.is_doorless(in.target)) {
    area_.put(bytes.first(in.field));
    to_target(in);
  } else if (in.refers_to_data()) {
    const Bytes rest = bytes.subspan(in.field + 4);
    area_.put(bytes.first(in.field));
    to_module(in.target, rest.size());
    area_.put(rest);
  } else {
    area_.put(bytes);
  }
}

void Thunks::write_branch(const Instruction& in, Bytes bytes) {
  const uint8_t opcode = bytes[in.field - 1];
  const bool is_short = in.operand == code::Operand::kShortBranch;
  if (is_short && in.flow == Flow::kBranch && (opcode & 0xf0) != 0x70) {
    // jrcxz and loop have no near form.
    unwind_.copy_at(area_.size(), in.address);
    area_.put(bytes.first(in.field));
    area_.put({2});  // To the near jump.
    unwind_.copy_at(area_.size(), in.end());
    area_.put({kJumpShort, 5});  // Over it.
    unwind_.copy_at(area_.size(), in.target);
    area_.put({kJumpNear});
  } else {
    unwind_.copy_at(area_.size(), in.address);
    if (!is_short) {
      area_.put(bytes.first(in.field));
    } else if (in.flow == Flow::kJump) {
      area_.put({kJumpNear});
    } else {
      area_.put({0x0f, static_cast<uint8_t>(opcode + 0x10)});  // jcc, near
    }
  }
  to_target(in);
}

// The callee must see the original return address: exception tables are searched by it, and the
// trace names the call site by it. The red zone is free at any call, so the target waits there.
void Thunks::write_call(const Instruction& in, Bytes bytes, const ImportUse* use) {
  unwind_.hold_at(area_.size(), in.address);
  area_.put({0x48, 0x89, 0x44, 0x24, 0xe8});  // mov %rax, -24(%rsp)
  if (in.flow == Flow::kCall || use != nullptr) {
    area_.put({0x48, kLea, 0x05});  // lea target(%rip), %rax
    use != nullptr ? to_area(import_thunks_[use->import]) : to_target(in);
  } else {
    const size_t opcode = std::ranges::find(bytes, 0xff) - bytes.begin();
    uint8_t rex = 0x48;
    for (const uint8_t prefix : bytes.first(opcode)) {
      if (prefix == 0x64 || prefix == 0x65 || prefix == 0x67) area_.put({prefix});  // fs gs addr32
      rex = (prefix & 0xf0) == 0x40 ? 0x48 | (prefix & 3) : 0x48;
    }
    area_.put({rex, 0x8b, static_cast<uint8_t>(bytes[opcode + 1] & 0xc7)});  // mov operand, %rax
    in.refers_to_data() ? to_module(in.target) : area_.put(bytes.subspan(opcode + 2));
  }
  area_.put({0x48, 0x89, 0x44, 0x24, 0xf0,    // mov %rax, -16(%rsp)
             0x48, 0x8b, 0x44, 0x24, 0xe8});  // mov -24(%rsp), %rax

  const LinkAddress call_end = in.end() - kForms.call_size;
  if (in.size >= kForms.call_size && layout_.is_vacant({call_end, in.end()})) {
    call_ends_.push_back(call_end);
    area_.put({kJumpNear});
    to_module(call_end);
    return;
  }
  // A real call keeps the return predictor's stack in step, so that only this return is
  // mispredicted. CPUs do not count a call to the very next instruction.
  area_.put({kCallNear, 1, 0, 0, 0});
  const uint32_t pushed = area_.size();
  area_.put({kTrap});
  unwind_.hold_at(area_.size(), in.address, 8);
  area_.put({0x48, 0x81, 0x04, 0x24});  // addq $distance, (%rsp)
  area_.put(Base::kToModule, in.end().value - pushed);
  area_.put({0xff, 0x64, 0x24, 0xf8});  // jmp *-8(%rsp)
}

void Thunks::to_area(uint32_t offset) { area_.put32(offset - (area_.size() + 4)); }

void Thunks::to_entrance(abi::Entrance entrance) { to_area(offset_of(entrance)); }

void Thunks::to_module(LinkAddress target, size_t rest) {
  area_.put(Base::kToModule, target.value - (area_.size() + 4 + rest));
}

void Thunks::to_target(const Instruction& branch) {
  if (!layout_.moved().has(branch.target)) {
    to_module(branch.target);
    return;
  }
  refer_to(layout_.label_for(branch));
  area_.put32(0);
}

}  // namespace sonde::patch::x86_64
