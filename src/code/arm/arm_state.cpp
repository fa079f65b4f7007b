// Decodes the instructions of ARM state.
#include <bit>

#include "code/arm/fields.h"

namespace sonde::code::arm {
namespace {

class Decoder : Fields {
 public:
  explicit Decoder(Op& op) : Fields(op) {}

  void run() {
    if (field(28, 4) == 15) return unconditional();
    op_.condition = field(28, 4);
    const bool is_special = is(0x01900000, 0x01000000);  // A comparison that sets no flags.
    switch (field(25, 3)) {
      case 0:
        if (is(0x90, 0x90)) return field(5, 2) == 0 ? multiply_or_exclusive() : extra_transfer();
        return is_special ? miscellaneous() : arithmetic();
      case 1:
        return is_special ? wide_constant_or_hint() : arithmetic();
      case 2:
        return single_transfer();
      case 3:
        return bit(4) ? media() : single_transfer();
      case 4:
        op_.rn = read(16);
        multiple(bit(20), field(0, 16), bit(23), bit(24), bit(21));
        if (bit(22)) invalid();  // For the kernel.
        return;
      case 5:
        return branch(bit(24) ? Kind::kCall : Kind::kBranch, extended(field(0, 24) << 2, 26));
      default:
        if (field(24, 4) == 15) return set(Kind::kSyscall, 0);
        coprocessor();
        if (op_.kind == Kind::kOther) bar_pc();
    }
  }

 private:
  void unconditional() {
    if (field(25, 3) == 5) {  // blx
      return branch(Kind::kCall, extended(field(0, 24) << 2 | field(24, 1) << 1 | 1, 26));
    }
    if (is(0x0f100000, 0x04000000)) return vector_transfer();
    if (is(0x0c30f000, 0x0410f000) || is(0x0ffffdff, 0x01010000)) return;  // pld; setend
    if (is(0x0fffff80, 0x057ff000)) return;                                // clrex, dsb, dmb, isb
    if (field(26, 2) == 3 && field(24, 4) != 15) {
      coprocessor();
      return bar_pc();
    }
    if (field(25, 3) != 1) invalid();  // NEON
  }

  void arithmetic() {
    enum { kSub = 2, kAdd = 4, kTst = 8, kCmp = 10, kCmn = 11, kMov = 13, kMvn = 15 };
    const uint32_t operation = field(21, 4);
    const bool compares = operation >= kTst && operation <= kCmn;
    const bool moves = operation == kMov || operation == kMvn;
    if (!moves) op_.rn = read(16);
    if (!compares) op_.rd = write(12);
    if ((moves && field(16, 4) != 0) || (compares && field(12, 4) != 0) ||
        (op_.writes_to(kPc) && bit(20))) {
      return invalid();
    }
    if (bit(25)) {
      const uint32_t constant = std::rotr(field(0, 8), static_cast<int>(2 * field(8, 4)));
      if (moves) set(Kind::kConstant, static_cast<int32_t>(bit(22) ? ~constant : constant));
      if (operation == kCmp) set(Kind::kCompare, static_cast<int32_t>(constant));
      if (operation == kAdd || operation == kSub) {
        set(Kind::kAddConstant, static_cast<int32_t>(operation == kAdd ? constant : 0 - constant));
      }
      return;
    }
    op_.rm = read(0);
    if (bit(4)) {
      read(8);
      bar_pc();
    } else if (operation == kAdd && field(5, 2) == 0) {
      op_.kind = Kind::kAdd;
      op_.shift = field(7, 5);
    } else if (operation == kMov && field(4, 8) == 0) {
      op_.kind = bits_ == 0xe1a00000 ? Kind::kNop : Kind::kMove;
    }
  }

  void wide_constant_or_hint() {
    if (bit(21)) {  // msr
      if (field(12, 4) != 15) invalid();
      if (bits_ == 0xe320f000) op_.kind = Kind::kNop;
      return;
    }
    op_.rd = write(12);
    if (bit(22)) read(12);
    set(bit(22) ? Kind::kMoveTop : Kind::kConstant,
        static_cast<int32_t>(field(16, 4) << 12 | field(0, 12)));
    bar_pc();
  }

  void miscellaneous() {
    if (is(0x0fffffd0, 0x012fff10)) return to_register(field(0, 4), bit(5));
    if (is(0xfff000f0, 0xe1200070)) return set(Kind::kTrap, 0);  // bkpt
    if (bit(7)) {                                                // Multiplies of halfwords.
      multiply(field(21, 2) == 2);
    } else if (is(0x0fbf0fff, 0x010f0000)) {  // mrs
      write(12);
    } else if (is(0x0fb0fff0, 0x0120f000)) {  // msr
      read(0);
    } else if (is(0x0fff0ff0, 0x016f0f10) || is(0xde0, 0x040)) {  // clz; qadd, crc32
      write(12);
      if (bit(6)) read(16);
      read(0);
    } else {
      invalid();
    }
    bar_pc();
  }

  void multiply(bool is_long) {
    write(16);
    read(0);
    read(8);
    const bool may_lack_addend = bit(25) && !bit(7) && !is_long;
    may_lack_addend ? read_if_any(12) : void(read(12));
    if (is_long) write(12);
  }

  void multiply_or_exclusive() {
    if (!bit(24)) {
      multiply(bit(23) || field(20, 4) == 4);
      return bar_pc();
    }
    const bool is_swap = is(0x00b00f00, 0);
    if (!is_swap && !is(0x00800c00, 0x00800c00)) return invalid();
    const bool is_pair = field(21, 3) == 5;
    read(16);
    if (bit(20) || is_swap || bit(9)) write(12);
    if (!bit(20)) read(0);
    if (!is_swap && !is_pair && bit(9)) {
      op_.kind = bit(20) ? Kind::kLoadExclusive : Kind::kStoreExclusive;
    }
    if (is_pair) bit(20) ? writes(field(12, 4) | 1) : reads(field(0, 4) | 1);
    bar_pc();
  }

  // Halfwords, signed bytes and pairs.
  void extra_transfer() {
    const bool is_pair = !bit(20) && bit(6);
    op_.rn = read(16);
    transfer(is_pair ? !bit(5) : bit(20),
             is_pair  ? 8
             : bit(5) ? 2
                      : 1,
             field(12, 4), field(12, 4) | 1);
    if (is_pair && bit(12)) invalid();
    const bool writes_back = !bit(24) || bit(21);
    if (bit(22)) return address(with_sign(field(8, 4) << 4 | field(0, 4)), bit(24), writes_back);
    address(0, true, writes_back);
    index_by(read(0), 0, is(0x01b000f0, 0x019000b0));  // ldrh
    if (field(8, 4) != 0 || op_.rm == kPc) invalid();
  }

  void single_transfer() {
    op_.rn = read(16);
    if (!bit(20)) read(12);
    transfer(bit(20), bit(22) ? 1 : 4, field(12, 4));
    if (!bit(24) && bit(21)) return invalid();  // For the kernel.
    const bool writes_back = !bit(24) || bit(21);
    if (!bit(25)) return address(with_sign(field(0, 12)), bit(24), writes_back);
    address(0, true, writes_back);
    index_by(read(0), field(7, 5), is(0x01b00060, 0x01900000));
    if (op_.rm == kPc) invalid();
  }

  void media() {
    const uint32_t group = field(20, 5);
    if (is(0xfff000f0, 0xe7f000f0)) return set(Kind::kTrap, 0);  // udf
    if (group >= 0x10 && group <= 0x18) {
      multiply(group == 0x14);
    } else {
      const bool has_width = group > 0x18 || ((group & 0x1a) == 0x0a && field(5, 3) != 3);
      const bool has_two = group < 8 || (group == 8 && field(5, 3) != 3);
      if (!has_width) has_two ? void(read(16)) : read_if_any(16);
      if (group >> 1 == 0x0e) read(12);  // bfi
      if (group < 8 && field(8, 4) != 15) invalid();
      write(12);
      group >> 1 == 0x0e ? read_if_any(0) : void(read(0));
    }
    bar_pc();
  }
};

}  // namespace

void decode_arm(Op& op) { Decoder(op).run(); }

}  // namespace sonde::code::arm
