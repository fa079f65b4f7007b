#include "code/arm/op.h"

#include "code/arm/fields.h"

namespace sonde::code::arm {

void decode(Bytes bytes, uint32_t address, bool thumb, Op& op) {
  const auto halfword = [&](size_t at) -> uint32_t { return bytes[at] | bytes[at + 1] << 8; };
  op = {.address = address, .thumb = thumb};
  if (thumb && bytes.size() >= 2 && bytes[1] < 0xe8) {
    op.size = 2;
    op.bits = halfword(0);
    decode_narrow(op);
  } else if (bytes.size() < 4 || (!thumb && address % 4 != 0)) {
    op.kind = Kind::kInvalid;
  } else if (thumb) {
    op.bits = halfword(0) << 16 | halfword(2);
    decode_wide(op);
  } else {
    op.bits = halfword(2) << 16 | halfword(0);
    decode_arm(op);
  }
  if (op.has_literal() || (op.kind == Kind::kAddConstant && op.rn == kPc)) {
    op.target = (op.pc() & ~3U) + op.value;
  }
}

Reach reach_of(const Op& branch) {
  const auto of_bits = [](unsigned count) { return Reach{1U << count, (1U << count) - 2}; };
  if (!branch.thumb) return of_bits(25);
  if (branch.kind == Kind::kCompareBranch) return {0, 126};
  if (branch.size == 2) return of_bits(branch.bits >> 12 == 0xd ? 8 : 11);
  return of_bits((branch.bits & 0x1000) == 0 ? 20 : 24);
}

}  // namespace sonde::code::arm
