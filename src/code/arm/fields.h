// What the decoders of the two states share: ways to fill in an Op, and the classes of
// instructions that both encode alike.
#pragma once

#include "code/arm/op.h"

namespace sonde::code::arm {

class Fields {
 protected:
  explicit Fields(Op& op) : op_(op), bits_(op.bits) {}

  [[nodiscard]] uint32_t field(unsigned low, unsigned count) const {
    return bits_ >> low & ((1U << count) - 1);
  }
  [[nodiscard]] bool bit(unsigned which) const { return field(which, 1) != 0; }
  [[nodiscard]] bool is(uint32_t mask, uint32_t value) const { return (bits_ & mask) == value; }
  [[nodiscard]] static int32_t extended(uint32_t value, unsigned count) {
    return static_cast<int32_t>(value << (32 - count)) >> (32 - count);
  }
  // By the U bit.
  [[nodiscard]] int32_t with_sign(uint32_t amount, unsigned up = 23) const {
    return bit(up) ? static_cast<int32_t>(amount) : -static_cast<int32_t>(amount);
  }

  uint8_t reads(unsigned one) {
    op_.reads |= 1U << one;
    return one;
  }
  uint8_t writes(unsigned one) {
    op_.writes |= 1U << one;
    return one;
  }
  // These take the register from four bits.
  uint8_t read(unsigned low) {
    if (field(low, 4) == kPc) op_.pc_fields |= 15U << low;
    return reads(field(low, 4));
  }
  uint8_t write(unsigned low) { return writes(field(low, 4)); }
  // Where all ones mean that there is no such operand.
  void read_if_any(unsigned low) {
    if (field(low, 4) != kPc) read(low);
  }

  void invalid() { op_.kind = Kind::kInvalid; }
  void set(Kind kind, int32_t value) {
    op_.kind = kind;
    op_.value = value;
  }
  void branch(Kind kind, int32_t distance) {
    op_.kind = kind;
    op_.target = op_.pc() + distance;
    if (kind == Kind::kCall) writes(kLr);
  }
  void to_register(unsigned one, bool links) {
    op_.kind = links ? Kind::kCallRegister : Kind::kExchange;
    op_.rm = reads(one);
    writes(links ? kLr : kPc);
    if (links && one == kPc) invalid();
  }

  // Once rn is set.
  void address(int32_t offset, bool indexes_first, bool writes_back) {
    op_.value = indexes_first ? offset : 0;
    if (!writes_back) return;
    if (writes(op_.rn) == kPc) invalid();
    op_.writeback = static_cast<int16_t>(offset);
  }
  // A load or store of one register, or of a pair.
  void transfer(bool loads, unsigned width, unsigned one, unsigned second = 0) {
    const auto registers = static_cast<uint16_t>(1U << one | (width == 8 ? 1U << second : 0));
    (loads ? op_.writes : op_.reads) |= registers;
    op_.rd = one;
    op_.width = width;
    if (width >= 4) op_.data = registers;
    op_.kind = !loads && width >= 4 ? Kind::kStore : width == 4 ? Kind::kLoad : Kind::kAccess;
    if (width != 4 && (registers >> kPc) != 0) invalid();
  }
  // Makes it one that adds a register to rn.
  void index_by(unsigned one, unsigned shift, bool is_plain_load) {
    op_.rm = one;
    op_.shift = shift;
    op_.data = 0;
    if (op_.kind != Kind::kInvalid) op_.kind = is_plain_load ? Kind::kLoadIndexed : Kind::kOther;
  }
  void multiple(bool loads, uint32_t list, bool up, bool before, bool writes_back) {
    const int32_t bytes = 4 * __builtin_popcount(list);
    (loads ? op_.writes : op_.reads) |= list;
    op_.data = list;
    op_.kind = loads ? Kind::kLoadMultiple : Kind::kStore;
    address(up ? bytes : -bytes, false, writes_back);
    op_.value = (up ? 0 : -bytes) + (up == before ? 4 : 0);
    if (list == 0 || op_.rn == kPc) invalid();
  }

  // Floating point, the thread pointer, and the registers of XScale that setjmp saves.
  void coprocessor() {
    constexpr uint32_t kInUse = 0xff07;
    if ((kInUse >> field(8, 4) & 1) == 0) return invalid();
    if (bit(25)) {
      if (!bit(4)) return;
      const bool is_vmov = field(9, 3) == 5 && !is(0x00e00100, 0x00e00000);  // And not vmrs.
      if (!bit(20)) {
        read(12);
      } else if (field(12, 4) != kPc || is_vmov) {  // Else pc stands for the flags.
        write(12);
      }
    } else if (is(0x01e00000, 0x00400000)) {  // mcrr, mrrc
      for (const unsigned low : {12, 16}) bit(20) ? write(low) : read(low);
    } else if (is(0x01a00000, 0)) {
      if (field(28, 4) != 15) invalid();
    } else {
      op_.kind = Kind::kAccess;
      op_.rn = read(16);
      op_.width = field(8, 4) == 11 ? 8 : 4;
      address(with_sign(4 * field(0, 8)), bit(24), bit(21));
    }
  }
  void vector_transfer() {
    op_.rn = read(16);
    if (op_.rn == kPc) invalid();
    if (field(0, 4) == kPc) return;
    write(16);
    if (field(0, 4) != kSp) read(0);
  }
  void bar_pc() {
    if (op_.reads_from(kPc) || op_.writes_to(kPc)) invalid();
  }

  Op& op_;
  const uint32_t bits_;
};

// Each gets an Op that has its address, its bits and its size.
void decode_arm(Op& op);
void decode_narrow(Op& op);
void decode_wide(Op& op);

}  // namespace sonde::code::arm
