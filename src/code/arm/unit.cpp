#include "code/arm/unit.h"

#include <algorithm>
#include <cstring>

namespace sonde::code::arm {
namespace {

bool append(Bytes bytes, Unit& unit, uint32_t address, bool thumb) {
  Op& op = unit.all[unit.count++];
  decode(bytes.subspan(address - unit.address), address, thumb, op);
  return op.kind != Kind::kInvalid;
}

void read_block(Bytes bytes, Unit& unit) {
  uint32_t state = unit.all[0].bits & 0xff;
  uint32_t at = unit.all[0].end();
  unit.count = 0;
  unit.has_if_then = true;
  for (; (state & 15) != 0; state = (state & 0xe0) | (state << 1 & 0x1f)) {
    if (!append(bytes, unit, at, true)) return;
    Op& op = unit.all[unit.count - 1];
    const bool leaves = op.writes_to(kPc) || op.is_call() || op.is_branch();
    if (op.is_conditional() || op.kind == Kind::kIfThen || state >> 4 > kAlways ||
        (leaves && (state & 7) != 0) || (op.kind == Kind::kExchange && op.rm == kPc)) {
      op.kind = Kind::kInvalid;
      return;
    }
    op.condition = state >> 4;
    at = op.end();
  }
}

// Every linker builds the slot's address in ip and jumps through it: by additions to pc, or by
// adding pc to a literal that follows.
void read_stub(Bytes bytes, Op& first) {
  uint32_t slot = 0;
  Op op = first;
  for (int steps = 0; steps < 4 && op.condition == kAlways; ++steps) {
    const bool builds = op.rd == kIp && op.rn == (steps == 0 ? kPc : kIp);
    if (builds && op.kind == Kind::kAddConstant) {
      slot = steps == 0 ? op.target : slot + op.value;
    } else if (builds && steps == 0 && op.kind == Kind::kLoad && op.value >= 0 &&
               op.target - op.address + sizeof slot <= bytes.size()) {
      std::memcpy(&slot, &bytes[op.target - op.address], sizeof slot);
    } else if (steps == 1 && first.kind == Kind::kLoad && op.kind == Kind::kAdd && op.rd == kIp &&
               op.reads == (1U << kIp | 1U << kPc) && op.shift == 0) {
      slot += op.pc();
    } else {
      if (steps >= 2 && op.kind == Kind::kLoad && op.rd == kPc && op.rn == kIp &&
          op.writeback == op.value) {
        first = {.address = first.address,
                 .target = slot + op.value,
                 .writes = 1U << kIp | 1U << kPc,
                 .kind = Kind::kStub,
                 .size = static_cast<uint8_t>(op.end() - first.address)};
      }
      return;
    }
    decode(bytes.subspan(op.end() - first.address), op.end(), false, op);
  }
}

}  // namespace

void decode(Bytes bytes, uint32_t address, bool thumb, Unit& unit) {
  unit.address = address;
  unit.count = 0;
  unit.has_if_then = false;
  unit.links = false;
  if (!append(bytes, unit, address, thumb)) return;
  Op& first = unit.all[0];
  if (first.kind == Kind::kIfThen) {
    read_block(bytes, unit);
  } else if (!first.reads_from(kPc)) {
    // Most end here.
  } else if (first.kind == Kind::kExchange) {
    const bool is_sound = thumb && address % 4 == 0 && bytes.size() >= 4;
    first = {.address = address, .kind = is_sound ? Kind::kToArm : Kind::kInvalid, .thumb = thumb};
  } else if (!thumb && first.rd == kIp) {
    read_stub(bytes, first);
  } else if (!thumb && first.kind == Kind::kMove && first.rd == kLr) {
    unit.links = append(bytes, unit, first.end(), false) &&
                 (unit.last().writes_to(kPc) || unit.last().kind == Kind::kBranch);
    if (!unit.links) unit.count = 1;
  }
  unit.links = unit.links || unit.last().is_call();
}

bool Unit::has_syscall() const {
  return std::ranges::any_of(ops(), [](const Op& op) { return op.kind == Kind::kSyscall; });
}

bool Unit::is_movable() const {
  return std::ranges::none_of(ops(), [](const Op& op) {
    return op.reads_from(kPc) && !op.pushes_pc() &&
           (op.reads_from(kSp) || op.writes_to(kSp) ||
            (op.kind == Kind::kStore && op.pc_fields == 0));
  });
}

}  // namespace sonde::code::arm
