#include "patch/x86/thunks.h"

#include <cstring>

namespace sonde::patch::x86 {
namespace {

using code::Flow;
using code::Instruction;
using Base = abi::Fixup::Base;

uint64_t field_at(Bytes bytes, size_t offset) {
  int32_t value = 0;
  std::memcpy(&value, &bytes[offset], sizeof value);
  return static_cast<uint64_t>(int64_t{value});
}

}  // namespace

LinkAddress origin_of(const Instruction& in, Bytes bytes) {
  return in.target - field_at(bytes, in.field);
}

void Thunks::write_way_back(const Instruction& last) {
  unwind_.copy_at(area_.size(), last.end());
  area_.put({kJumpNear});
  to_module(last.end());
}

void Thunks::write_syscall(const Instruction& in, const SyscallProbe& probe) {
  write_syscall_probe(abi::Entrance::kBeforeSyscall, probe.after ? 1 : 0, in.address);
  if (layout_.stays(in.address)) {
    area_.put({kJumpNear});
    to_module(in.address);
  } else {
    write_plain(in, layout_.map().module().bytes_in(in.range()), nullptr);
  }
  mark_after();
  if (probe.after) {
    write_syscall_probe(abi::Entrance::kAfterSyscall, probe.number.value_or(UINT32_MAX), in.end());
  }
}

void Thunks::write_copy(const Instruction& in, const ImportUse* use) {
  const Bytes bytes = layout_.map().module().bytes_in(in.range());
  if (in.is_call()) return write_call(in, bytes, use);
  if (in.is_jump()) return write_branch(in, bytes);
  unwind_.copy_at(area_.size(), in.address);
  if (use != nullptr && in.flow == Flow::kIndirectJump) {
    area_.put({kJumpNear});
    to_area(thunk_for(*use));
  } else if (in.operand == code::Operand::kAddress && bytes[0] != kCallNear &&
             layout_.is_doorless(in.target)) {
    area_.put(bytes.first(in.field));
    if (word_size_ == 8) return to_target(in);
    // It is relative to something in the module, which has not moved with it.
    refer_to(layout_.label_for(in));
    area_.put(Base::kToArea, area_.size() + 4 - origin_of(in, bytes).value);
  } else {
    write_plain(in, bytes, use);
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

// A real call keeps the return predictor's stack in step, so that only this return is mispredicted.
// CPUs do not count a call to the very next instruction.
uint32_t Thunks::write_balancing_call(const Instruction& in) {
  area_.put({kCallNear, 1, 0, 0, 0});
  const uint32_t pushed = area_.size();
  area_.put({kTrap});
  unwind_.hold_at(area_.size(), in.address, word_size_);
  return pushed;
}

void Thunks::link(uint32_t field, uint32_t offset) {
  area_.set32(field, field_at(area_.bytes, field) + offset - (field + 4));
}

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

}  // namespace sonde::patch::x86
