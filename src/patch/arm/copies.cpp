// The part of Thunks that makes an instruction do in the area what it did in the module.
//
// Nearly any ARM instruction may read pc. Rather than know each, the copy gets another register in
// its place, which holds the old value: its own destination if that is free, or else one that is
// saved around it. An IT block is taken apart, so that each of its instructions can be rewritten.
#include <bit>

#include "patch/arm/thunks.h"

namespace sonde::patch::arm {
namespace {

using code::Instruction;
using code::arm::Kind;
using code::arm::kIp;
using code::arm::kLr;
using code::arm::kPc;
using code::arm::kSp;
using code::arm::Op;
using code::arm::Place;
using code::arm::Unit;
using Base = abi::Fixup::Base;

// An instruction in which any register can stand for pc.
struct Form {
  uint32_t bits = 0;
  uint32_t pc_fields = 0;
  uint32_t pc = 0;            // The value that those must get.
  unsigned destination = 12;  // Where its field is.

  [[nodiscard]] uint32_t with(unsigned stand_in) const {
    return (bits & ~pc_fields) | (stand_in * 0x11111111 & pc_fields);
  }
};

// For writing in the given state, which may be ARM for a narrow instruction of Thumb.
Form form_of(const Op& op, bool thumb) {
  if (!op.thumb) return {op.bits, op.pc_fields, op.pc()};
  if (op.kind == Kind::kTableBranch) {  // ldrb pc, [rn, rm] or ldrh pc, [rn, rm, lsl #1]
    const uint32_t load = op.width == 1 ? 0xf810f000 : 0xf830f010;
    return {load | op.rn << 16 | op.rm, op.pc_fields, op.pc()};
  }
  if (op.kind == Kind::kAdd) {  // add rd, rn, rm
    const unsigned destination = thumb ? 8 : 12;
    return {(thumb ? 0xeb000000 : 0xe0800000) | op.rn << 16 | op.rd << destination | op.rm,
            op.rn == kPc ? 0xf0000U : 0xfU, op.pc(), destination};
  }
  if (op.size == 2) {  // ldr rd, [pc]
    return {(thumb ? 0xf8df0000 : 0xe59f0000) | op.rd << 12, 0xf0000, op.target};
  }
  // With another base, a load of one register cannot subtract as much.
  if (op.bits >> 25 == 0x7c) return {(op.bits & ~0xfffU) | 1U << 23, op.pc_fields, op.target};
  return {op.bits, op.pc_fields, op.pc() & ~3U};
}

bool depends_on_place(const Op& op) {
  return op.reads_from(kPc) || op.is_branch() || op.is_call() || op.kind == Kind::kStub ||
         op.kind == Kind::kTableBranch;
}

bool is_thumb2(const Unit& unit, const Op& op) {
  return unit.has_if_then || op.kind == Kind::kCompareBranch ||
         (op.thumb && op.size == 4 && op.kind != Kind::kCall);
}

}  // namespace

void Thunks::write_unit(const Instruction& in, const SyscallProbe* probe) {
  const Unit unit = cpu_.unit_at(in.address);
  for (const Op& op : unit.ops()) {
    // The module's tables describe a function only as it is once its frame is made.
    add_row(op.address == entry_.value ? 0 : Place::at(op.address, op.thumb).pointer);
    write_op(in, unit, op, op.kind == Kind::kSyscall ? probe : nullptr);
  }
  if (in.is_call() && unit.last().is_conditional()) return write_way_back(in);
  if (!in.falls_through() || in.is_call()) return code_.end_run();
  const bool thumb = place_after(unit).thumb();
  // A near jump to the next copy cannot change the state.
  if (!thumb || cpu_.has_thumb2() || code_.literals_are_due()) use_state_for(thumb);
  if (code_.literals_are_due()) code_.jump_over_literals();
}

void Thunks::write_op(const Instruction& in, const Unit& unit, const Op& op,
                      const SyscallProbe* probe) {
  if (op.kind == Kind::kToArm) {
    use_state_for(true);
    return code_.use(false);
  }
  if (!depends_on_place(op) && probe == nullptr) {
    code_.use(op.thumb);
    if (unit.has_if_then) code_.put16(0xbf08 | op.condition << 4);  // it
    return code_.copy(op);
  }
  is_thumb2(unit, op) ? code_.use(true) : use_state_for(op.thumb);
  const uint32_t skip = op.is_conditional() ? code_.skip_unless(op) : 0;
  if (probe != nullptr) {
    SyscallProbe own = *probe;
    if (unit.count > 1) own.number.reset();  // The block itself may set it.
    write_probed_svc(op, own);
  } else if (op.is_branch()) {
    write_jump(in, op);
  } else if (op.is_call()) {
    write_call(in, op);
  } else if (op.kind == Kind::kStub) {
    code_.load_constant(kIp, op.target, Base::kModule);
    code_.load(kPc, kIp);
  } else if (op.pushes_pc()) {
    write_push_of_pc(op);
  } else {
    write_relative(op);
  }
  if (op.is_conditional()) code_.land(skip);
}

void Thunks::write_jump(const Instruction& in, const Op& op) {
  if (in.is_call() || !layout_.moved().has(in.target) || !layout_.map().starts().has(in.target) ||
      cpu_.is_thumb(in.target) != op.thumb) {
    return jump_to_module(Place::at(op.target, op.thumb).pointer);
  }
  if (op.thumb && !cpu_.has_thumb2()) {
    jump_by_word(layout_.label_for(in));
  } else {
    refer_to(layout_.label_for(in));
    code_.jump(area_.size());
  }
}

// This reaches a copy in any state.
void Thunks::jump_by_word(Label label) {
  code_.jump_to_next_word();
  refer_to(label);
  area_.put(Base::kArea, 0);
}

// The callee must see the original return address: exception tables are searched by it, and the
// trace names the call site by it. Where there is room, the call is even made from the old place,
// so that the CPU foresees the return.
void Thunks::write_call(const Instruction& in, const Op& op) {
  const LinkRange last_halfword{{op.end() - 2}, {op.end()}};
  const uint32_t return_address = Place::at(op.end(), op.thumb).pointer;
  const bool to_copy = op.kind == Kind::kCall && layout_.moved().has(in.target) &&
                       layout_.map().starts().has(in.target) && !layout_.has_door(in.target);
  if (!probes_.self_contained && op.thumb && !to_copy && layout_.is_vacant(last_halfword)) {
    op.kind == Kind::kCall ? code_.load_constant(kLr, op.target, Base::kModule)
                           : code_.move(kLr, op.rm);
    call_ends_.push_back(last_halfword.begin);
    return jump_to_module(return_address - 2);
  }
  const bool through_lr = op.kind == Kind::kCallRegister && op.rm == kLr;
  if (through_lr) {
    code_.push(1U | 1U << kLr);
    add_row(return_address - op.size, 8);
  }
  code_.load_constant(kLr, return_address, Base::kModule);
  if (to_copy) {
    jump_by_word({in.target});
  } else if (op.kind == Kind::kCall) {
    jump_to_module(op.target);
  } else if (through_lr) {
    code_.pop(1U | 1U << kPc);
  } else {
    code_.thumb() ? code_.put16(0x4700 | op.rm << 3) : code_.put_wide(0xe12fff10 | op.rm);  // bx
  }
}

// It pushes the area's address, which is then put right.
void Thunks::write_push_of_pc(const Op& op) {
  code_.copy(op);
  add_row(op.end());
  code_.push(3);
  add_row(op.end(), 8);
  code_.load_constant(0, op.pc(), Base::kModule);
  code_.store(0, kSp, 8 + 4 * (std::popcount(op.data) - 1));
  code_.pop(3);
  add_row(op.end());
}

void Thunks::write_relative(const Op& op) {
  const bool jumps = op.writes_to(kPc);
  if (op.thumb && (op.kind == Kind::kAddConstant || op.kind == Kind::kMove)) {
    const uint32_t value = op.kind == Kind::kMove ? op.pc() : op.target;
    return code_.load_constant(op.rd, jumps ? value | 1 : value, Base::kModule);
  }
  Form form = form_of(op, code_.thumb());
  if (!jumps && std::has_single_bit(op.writes) && (op.reads & op.writes) == 0) {
    const unsigned own = std::countr_zero(op.writes);
    code_.load_constant(own, form.pc, Base::kModule);
    return code_.put_wide(form.with(own));
  }

  const uint32_t unused = ~uint32_t{op.reads} & ~uint32_t{op.writes};
  const unsigned stand_in = std::countr_zero(unused);
  const unsigned result = std::countr_zero(unused & (unused - 1));
  const uint32_t saved = 1U << stand_in | 1U << result;
  const uint32_t original = rows_.back().original;
  code_.push(jumps ? saved | 1U << kLr : saved);  // The third word will hold the target.
  add_row(original, jumps ? 12 : 8);
  code_.load_constant(stand_in, form.pc, Base::kModule);
  if (jumps) form.bits = (form.bits & ~(15U << form.destination)) | result << form.destination;
  code_.put_wide(form.with(stand_in));
  if (op.kind == Kind::kTableBranch) {
    code_.put_wide(0xeb000040 | stand_in << 16 | result << 8 | result);  // add, lsl #1
  }
  if (jumps && op.thumb && op.kind != Kind::kLoad) {
    const uint32_t from = result << 16 | 1;
    code_.put(0xe3800000 | from | result << 12, 0xf0400000 | from | result << 8);  // orr #1
  }
  if (jumps) code_.store(result, kSp, 8);
  code_.pop(jumps ? saved | 1U << kPc : saved);
  add_row(original);
}

void Thunks::jump_to_module(uint32_t pointer) {
  // Without Thumb-2 in the module, the area may lie beyond the reach of a b.w.
  code_.jump_to_module(pointer, layout_.map().bounds().contains({pointer & ~1U}) &&
                                    (!code_.thumb() || cpu_.has_thumb2()));
}

}  // namespace sonde::patch::arm
