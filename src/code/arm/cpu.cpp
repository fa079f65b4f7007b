#include "code/arm/cpu.h"

#include <algorithm>
#include <bit>
#include <cstring>
#include <string_view>

#include "code/own_bytes.h"

namespace sonde::code::arm {
namespace {

using namespace std::string_view_literals;

constexpr Register kNumber = 7;

Flow flow_of(const Unit& unit) {
  const Op& op = unit.last();
  const bool is_direct = op.kind == Kind::kCall || op.is_branch();
  if (unit.links) return is_direct ? Flow::kCall : Flow::kIndirectCall;
  if (is_direct) return op.is_conditional() ? Flow::kBranch : Flow::kJump;
  if (op.writes_to(kPc) && !op.is_conditional()) {
    return op.is_return() ? Flow::kReturn : Flow::kIndirectJump;
  }
  if (unit.has_syscall()) return Flow::kSyscall;
  // A conditional tail call is the nearest thing to a call: it leaves, and the code goes on.
  if (op.kind == Kind::kExchange && !op.is_return()) return Flow::kIndirectCall;
  if (op.is_conditional()) return Flow::kPlain;
  if (op.kind == Kind::kNop) return Flow::kFill;
  return op.kind == Kind::kTrap ? Flow::kStop : Flow::kPlain;
}

void describe_move(const Op& op, const Text& text, Effects& effects) {
  const bool branches = op.writes_to(kPc) || op.kind == Kind::kCallRegister;
  const bool is_literal = op.kind == Kind::kLoad && op.rn == kPc;
  if (op.kind == Kind::kMove || op.kind == Kind::kExchange || op.kind == Kind::kCallRegister) {
    if (op.rm != kPc) effects.source = op.rm;
  } else if (op.kind == Kind::kConstant) {
    effects.constant = op.value;
  } else if (is_literal) {
    effects.constant = text.number_at(op.target, 4);
  } else if (op.kind == Kind::kLoad || (op.kind == Kind::kLoadIndexed && op.width == 4)) {
    effects.loads = {op.rn, op.value, op.kind == Kind::kLoadIndexed};
  } else {
    if (op.kind == Kind::kAddConstant && op.rd == op.rn) effects.adds = op.value;
    return;
  }
  if (!branches) effects.destination = op.rd;
  effects.whole = true;
}

// The constant that the last instruction moves into r7.
std::optional<uint32_t> number_in(Bytes before, bool thumb, unsigned size) {
  if (before.size() < size) return std::nullopt;
  Op op;
  decode(before.last(size), 0, thumb, op);
  const bool moves = op.size == size && op.kind == Kind::kConstant && op.rd == kNumber;
  return moves ? std::optional<uint32_t>(op.value) : std::nullopt;
}

}  // namespace

const Conventions& Cpu::conventions() const {
  static constexpr Conventions kEabi = {
      .stack_pointer = kSp,
      .frame_pointer = 11,
      .syscall_number = kNumber,
      .first_argument = 0,
      .link_register = kLr,
      .preserved = 0x2ff0,  // r4-r11 sp
      .arguments = 0x000f,
      .results = 0x0003,
      .longest_instruction = 18,  // An IT block.
      .alignment = 2,
      .needs_survey = true,
      .munmap_number = 91,
      .exit_number = 1,
  };
  return kEabi;
}

const Survey* Cpu::survey(const binary::Module& module, const binary::FunctionList& list) {
  found_.reset();
  found_ = std::make_unique<Findings>(module, list);
  return &found_->survey;
}

bool Cpu::read(LinkAddress address, Unit& unit) const {
  const Text& text = found_->text;
  return address.value % 2 == 0 && address.value <= UINT32_MAX && text.is_start(address.value) &&
         text.read(text.place_of(address.value), unit);
}

Unit Cpu::unit_at(LinkAddress start) const {
  Unit unit;
  arm::decode(found_->text.bytes_at(start.value), start.value, is_thumb(start), unit);
  return unit;
}

Instruction Cpu::decode(Bytes /*bytes*/, LinkAddress address) {
  Instruction in{.address = address, .size = 2};
  if (!read(address, unit_)) return in;
  in.size = unit_.end() - unit_.address;
  in.field = unit_.last().address - unit_.address;
  in.flow = flow_of(unit_);
  add_operand(unit_, in);
  return in;
}

void Cpu::add_operand(const Unit& unit, Instruction& in) const {
  constexpr uint32_t kNear = 1 << 24;
  const Op& op = unit.last();
  if (op.kind == Kind::kCall || op.is_branch()) {
    in.target = {op.target & ~1U};
    const bool is_near =
        op.kind == Kind::kCall || !op.thumb || (has_thumb2() && reach_of(op).back >= kNear);
    in.operand = is_near ? Operand::kNearBranch : Operand::kShortBranch;
  } else if (op.kind == Kind::kStub) {
    in.target = {op.target};
    in.operand = Operand::kMemory;
  } else if (found_->text.has(unit.address, Text::kHasValue)) {
    const Reference& reference =
        *std::ranges::lower_bound(found_->references, unit.address, {}, &Reference::unit);
    in.target = found_->text.module().code_address({reference.target});
    in.operand = reference.loads ? Operand::kLoad : Operand::kAddress;
  } else if (op.kind == Kind::kLoad && op.rn == kSp && op.writeback == 0) {
    in.target = {static_cast<uint64_t>(int64_t{op.value})};
    in.operand = Operand::kStack;
  }
}

void Cpu::decode_all(Bytes bytes, LinkAddress address, std::vector<Instruction>& out) {
  const LinkAddress end = address + bytes.size();
  while ((address = found_->survey.starts.first_in({address, end})) != end) {
    out.push_back(decode({}, address));
    address = std::min(out.back().end(), end);
  }
}

Effects Cpu::effects(Bytes bytes) const {
  const LinkAddress address = address_of(found_->text.module(), bytes);
  Unit unit;
  if (!read(address, unit))
    return {.reads = UINT32_MAX, .writes = UINT32_MAX, .pushes = std::nullopt};
  Effects effects;
  Frame frame;
  for (const Op& op : unit.ops()) {
    if (op.is_return() && op.is_conditional()) break;  // The code goes on only without it.
    if ((op.data >> kLr & 1) != 0 && op.rn == kSp) {
      effects.link_slot = op.value + 4 * std::popcount(op.data & ((1U << kLr) - 1));
    }
    frame.follow(op);
    effects.reads |= op.reads & ~effects.writes;
    effects.writes |= op.writes;
    if (!op.is_conditional()) effects.replaces |= op.writes & ~op.reads;
    if (op.kind == Kind::kSyscall) {
      effects.reads |= 0xff;
      effects.writes |= 1;
    }
  }
  effects.pushes = frame.depth;
  const Op& last = unit.last();
  if (unit.links || last.writes_to(kPc) || (unit.count == 1 && !last.is_conditional())) {
    describe_move(last, found_->text, effects);
  }
  if (found_->text.has(unit.address, Text::kHasValue) && unit.count == 1 && last.rd != kPc &&
      !last.writes_to(kPc)) {
    effects.destination = last.rd;
  }
  return effects;
}

bool Cpu::splits_exclusive(Bytes body) const {
  const LinkAddress begin = address_of(found_->text.module(), body);
  const std::vector<Op>& all = found_->exclusives;
  bool opens = false;
  bool closes = false;
  for (auto op = std::ranges::lower_bound(all, begin.value, {}, &Op::address);
       op != all.end() && op->address - begin.value < body.size(); ++op) {
    (op->kind == Kind::kLoadExclusive ? opens : closes) = true;
  }
  return opens != closes;
}

std::vector<LinkAddress> Cpu::find_syscall_bytes(Bytes bytes, LinkAddress address) const {
  std::vector<LinkAddress> places;
  for (size_t at = address.value % 2; at + 2 <= bytes.size(); at += 2) {
    if (bytes[at] != 0) continue;
    const bool in_arm = (address.value + at) % 4 == 0 && at + 4 <= bytes.size() &&
                        (bytes[at + 1] | bytes[at + 2]) == 0 && (bytes[at + 3] & 15) == 15 &&
                        bytes[at + 3] != 0xff;
    if (in_arm || bytes[at + 1] == 0xdf) places.push_back(address + at);  // svc 0
  }
  return places;
}

// An svc with an operand. The kernel ignores that, or takes it for a number of the old ABI.
std::vector<LinkAddress> Cpu::find_foreign_syscall_bytes(Bytes bytes, LinkAddress address) const {
  std::vector<LinkAddress> places;
  for (size_t at = address.value % 2; at + 2 <= bytes.size(); at += 2) {
    const bool in_thumb = bytes[at + 1] == 0xdf && bytes[at] != 0;
    const bool in_arm = (address.value + at) % 4 == 0 && at + 4 <= bytes.size() &&
                        (bytes[at + 3] & 15) == 15 &&
                        (bytes[at] | bytes[at + 1] | bytes[at + 2]) != 0;
    if (in_thumb || in_arm) places.push_back(address + at);
  }
  return places;
}

std::optional<Fixture> Cpu::fixture_at(Bytes bytes, LinkAddress address,
                                       LinkAddress syscall) const {
  constexpr uint32_t kSigreturn = 119;
  constexpr uint32_t kRtSigreturn = 173;
  const size_t at = syscall - address;
  const bool thumb = bytes[at + 1] == 0xdf;
  const LinkAddress end = syscall + (thumb ? 2 : 4);
  for (const unsigned size : {2, 4}) {
    const uint32_t number = number_in(bytes.first(at), thumb, size).value_or(0);
    if (number == kSigreturn || number == kRtSigreturn) {
      return Fixture{Fixture::Kind::kSignalReturn, {syscall - size, end}};
    }
  }
  // musl and glibc 2.41 test a flag at their first argument, and fetch the call's from the stack.
  const size_t look_back = std::min<size_t>(at, 32);
  const std::string_view before(reinterpret_cast<const char*>(&bytes[at - look_back]), look_back);
  if (before.ends_with(thumb ? "\x9c\xe8\x7c\x00"sv : "\x7c\x00\x9c\xe8"sv)) {  // ldm ip, {r2-r6}
    const size_t test = before.rfind(thumb ? "\x00\x68"sv : "\x00\x00\x90\xe5"sv);  // ldr r0, [r0]
    if (test != std::string_view::npos) {
      return Fixture{Fixture::Kind::kCancellable, {syscall - (look_back - test), end + 2}};
    }
  }
  return std::nullopt;
}

// Two bytes of data match too easily.
std::optional<uint32_t> Cpu::number_before(Bytes before) const {
  const std::optional<uint32_t> number = number_in(before, false, 4);
  return number ? number : number_in(before, true, 4);
}

}  // namespace sonde::code::arm
