#include "patch/arm/assembler.h"

#include <algorithm>
#include <bit>
#include <cstring>

#include "patch/arm/branches.h"

namespace sonde::patch::arm {
namespace {

using code::arm::kPc;
using code::arm::Op;

constexpr uint32_t kNop = 0x46c0;  // mov r8, r8

uint32_t word_at(const Buffer& buffer, uint32_t offset) {
  uint32_t word = 0;
  std::memcpy(&word, &buffer.bytes[offset], sizeof word);
  return word;
}

// What pc stands for in a load or an addition.
uint32_t base_of(uint32_t offset, bool thumb) { return thumb ? (offset + 4) & ~3U : offset + 8; }

}  // namespace

uint32_t Assembler::pointer_to(uint32_t offset) const {
  return offset | (std::ranges::upper_bound(switches_, offset) - switches_.begin()) % 2;
}

void Assembler::use(bool thumb) {
  if (thumb != thumb_) {
    if (reached_ && thumb) {
      jump_to_next_word();
      out_.put(Base::kArea, (out_.size() + 4) | 1);
    } else if (reached_) {
      align();
      put16(0x4778);  // bx pc
      put16(kNop);
    }
    switches_.push_back(out_.size());
    thumb_ = thumb;
  }
  reached_ = true;
}

void Assembler::align() {
  if (out_.size() % 4 != 0) put16(kNop);
}

void Assembler::end_run() {
  align();
  for (const Literal& literal : literals_) {
    if (base_of(literal.load, literal.thumb) > out_.size()) out_.put32(0);  // Loads look ahead.
    set_distance(literal.load, literal.thumb, out_.size());
    literal.base ? out_.put(*literal.base, literal.value) : out_.put32(literal.value);
  }
  literals_.clear();
  reached_ = false;
}

bool Assembler::literals_are_due() const {
  constexpr uint32_t kFarEnough = 1024;  // Of the 4095 bytes that a load reaches.
  return !literals_.empty() && out_.size() - literals_.front().load > kFarEnough;
}

void Assembler::jump_over_literals() {
  const uint32_t over = out_.size();
  jump(over);
  end_run();
  aim(over, out_.size());
  reached_ = true;
}

void Assembler::put16(uint32_t bits) {
  out_.put({static_cast<uint8_t>(bits), static_cast<uint8_t>(bits >> 8)});
}

void Assembler::put_wide(uint32_t bits) { out_.put32(thumb_ ? std::rotl(bits, 16) : bits); }

void Assembler::copy(const Op& op) { op.size == 2 ? put16(op.bits) : put_wide(op.bits); }

void Assembler::set_distance(uint32_t load, bool thumb, uint32_t target) {
  out_.set32(load, word_at(out_, load) | (target - base_of(load, thumb)) << (thumb ? 16 : 0));
}

void Assembler::load_constant(unsigned to, uint32_t value, std::optional<Base> base) {
  literals_.push_back({out_.size(), thumb_, value, base});
  load(to, kPc);
}

void Assembler::load_from_area(unsigned to, uint32_t offset) {
  const uint32_t operands = to << 12 | (base_of(out_.size(), thumb_) - offset);
  put(0xe51f0000 | operands, 0xf85f0000 | operands);  // ldr to, [pc, #-distance]
}

void Assembler::jump_to_next_word() {
  align();
  put(0xe51ff004, 0xf8dff000);  // ldr pc, [pc, #-4]; in Thumb, [pc]
}

void Assembler::jump(uint32_t offset) {
  out_.put32(near_branch(thumb_ ? kThumbJump : kArmJump, thumb_, offset - out_.size()));
}

void Assembler::call(uint32_t offset) {
  out_.put32(near_branch(thumb_ ? kThumbCall : kArmCall, thumb_, offset - out_.size()));
}

void Assembler::aim(uint32_t jump, uint32_t offset) {
  const bool thumb = pointer_to(jump) % 2 != 0;
  out_.set32(jump, near_branch(thumb ? kThumbJump : kArmJump, thumb, offset - jump));
}

void Assembler::jump_to_module(uint32_t pointer, bool is_near) {
  if (!is_near || (pointer % 2 != 0) != thumb_) return load_constant(kPc, pointer, Base::kModule);
  out_.put(Base::kToModule,
           near_branch(thumb_ ? kThumbJump : kArmJump, thumb_, (pointer & ~1U) - out_.size()),
           branch_field(thumb_));
}

uint32_t Assembler::skip_unless(const Op& op) {
  const uint32_t at = out_.size();
  const uint32_t otherwise = code::arm::opposite(op.condition);
  if (op.kind == code::arm::Kind::kCompareBranch) {
    put16(op.bits ^ 0x0800);  // cbz for cbnz, or the reverse
  } else if (thumb_) {
    put16(0xd000 | otherwise << 8);  // b<c>.n
  } else {
    out_.put32(otherwise << 28 | (kArmJump & 0x0fffffff));
  }
  return at;
}

void Assembler::land(uint32_t skip) {
  const uint32_t word = word_at(out_, skip);
  const uint32_t distance = out_.size() - skip;
  out_.set32(skip, pointer_to(skip) % 2 != 0
                       ? (word & 0xffff0000) | narrow_branch(word & 0xffff, distance)
                       : near_branch(word, false, distance));
}

uint32_t Assembler::load_address_ahead(unsigned to) {
  put(0xe28f0000 | to << 12, 0xf20f0000 | to << 8);  // add to, pc, #distance
  return out_.size() - 4;
}

void Assembler::arrive(uint32_t load) { set_distance(load, thumb_, pointer_to(out_.size())); }

}  // namespace sonde::patch::arm
