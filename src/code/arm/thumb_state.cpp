// Decodes the instructions of Thumb state: narrow ones of one halfword, and wide ones of two.
#include <array>
#include <bit>

#include "code/arm/fields.h"

namespace sonde::code::arm {
namespace {

class Narrow : Fields {
 public:
  explicit Narrow(Op& op) : Fields(op) {}

  void run() {
    switch (field(12, 4)) {
      case 0:
      case 1:
        return shift_or_add();
      case 2:
      case 3:
        return with_constant();
      case 4:
        if (bit(11)) return load_or_store(kPc, 4, field(8, 3), field(0, 8));
        return bit(10) ? any_registers() : low_registers();
      case 5: {
        static constexpr std::array<uint8_t, 8> kWidths = {4, 2, 1, 1, 4, 2, 1, 2};
        const uint32_t operation = field(9, 3);
        op_.rn = reads(field(3, 3));
        transfer(operation >= 3, kWidths[operation], field(0, 3));
        return index_by(reads(field(6, 3)), 0, operation >= 4 && operation != 7);
      }
      case 6:
        return load_or_store(field(3, 3), 4, field(0, 3), field(6, 5));
      case 7:
        return load_or_store(field(3, 3), 1, field(0, 3), field(6, 5));
      case 8:
        return load_or_store(field(3, 3), 2, field(0, 3), field(6, 5));
      case 9:
        return load_or_store(kSp, 4, field(8, 3), field(0, 8));
      case 10:
        return add(field(8, 3), bit(11) ? kSp : kPc, static_cast<int32_t>(4 * field(0, 8)));
      case 11:
        return miscellaneous();
      case 12:
        op_.rn = reads(field(8, 3));
        return multiple(bit(11), field(0, 8), true, false, !bit(11) || !bit(op_.rn));
      case 13:
        if (field(8, 4) >= kAlways) return set(bit(8) ? Kind::kSyscall : Kind::kTrap, 0);
        op_.condition = field(8, 4);
        return branch(Kind::kBranch, extended(field(0, 8) << 1, 9));
      default:
        return branch(Kind::kBranch, extended(field(0, 11) << 1, 12));
    }
  }

 private:
  void add(unsigned to, unsigned from, int32_t amount) {
    op_.rd = writes(to);
    op_.rn = reads(from);
    set(Kind::kAddConstant, amount);
  }

  void load_or_store(unsigned base, unsigned width, unsigned one, uint32_t index) {
    op_.rn = reads(base);
    transfer(bit(11), width, one);
    op_.value = static_cast<int32_t>(index * width);
  }

  void shift_or_add() {
    op_.rd = writes(field(0, 3));
    op_.rn = op_.rm = reads(field(3, 3));
    if (field(6, 7) == 0) op_.kind = Kind::kMove;
    if (field(11, 2) != 3) return;
    if (bit(10)) return set(Kind::kAddConstant, -with_sign(field(6, 3), 9));
    op_.rm = reads(field(6, 3));
    if (!bit(9)) op_.kind = Kind::kAdd;
  }

  void with_constant() {
    if (bit(12)) return add(field(8, 3), field(8, 3), -with_sign(field(0, 8), 11));
    (bit(11) ? op_.rn : op_.rd) = bit(11) ? reads(field(8, 3)) : writes(field(8, 3));
    set(bit(11) ? Kind::kCompare : Kind::kConstant, static_cast<int32_t>(field(0, 8)));
  }

  void low_registers() {
    constexpr uint32_t kOnlyCompare = 1 << 8 | 1 << 10 | 1 << 11;  // tst cmp cmn
    constexpr uint32_t kOneOperand = 1 << 9 | 1 << 15;             // neg mvn
    reads(field(3, 3));
    if ((kOneOperand >> field(6, 4) & 1) == 0) reads(field(0, 3));
    if ((kOnlyCompare >> field(6, 4) & 1) == 0) op_.rd = writes(field(0, 3));
  }

  void any_registers() {
    const uint32_t first = field(7, 1) << 3 | field(0, 3);
    op_.rm = reads(field(3, 4));
    switch (field(8, 2)) {
      case 0:
        op_.kind = Kind::kAdd;
        op_.rd = op_.rn = writes(reads(first));
        if (first == kPc && op_.rm == kPc) invalid();
        return;
      case 1:
        reads(first);
        return bar_pc();
      case 2:
        op_.kind = bits_ == 0x46c0 ? Kind::kNop : Kind::kMove;
        op_.rd = writes(first);
        return;
      default:
        to_register(op_.rm, bit(7));
        if (field(0, 3) != 0) invalid();
    }
  }

  void miscellaneous() {
    if (is(0x0500, 0x0100)) {
      op_.rn = reads(field(0, 3));
      return branch(Kind::kCompareBranch,
                    static_cast<int32_t>(field(9, 1) << 6 | field(3, 5) << 1));
    }
    if (is(0x0600, 0x0400)) {  // push, pop
      op_.rn = reads(kSp);
      const uint32_t list = field(0, 8) | field(8, 1) << (bit(11) ? kPc : kLr);
      return multiple(bit(11), list, bit(11), !bit(11), true);
    }
    switch (field(8, 4)) {
      case 0:
        return add(kSp, kSp, -with_sign(4 * field(0, 7), 7));
      case 2:   // sxth and its kin
      case 10:  // rev
        reads(field(3, 3));
        op_.rd = writes(field(0, 3));
        return;
      case 14:
        return set(Kind::kTrap, 0);  // bkpt
      case 15:
        if (field(0, 4) != 0) return set(field(4, 4) == 15 ? Kind::kInvalid : Kind::kIfThen, 0);
        if (field(4, 4) == 0) op_.kind = Kind::kNop;
        return;
      default:
        if (!is(0xfff7, 0xb650)) invalid();  // setend
    }
  }
};

class Wide : Fields {
 public:
  explicit Wide(Op& op) : Fields(op) {}

  void run() {
    if (is(0xef000000, 0xef000000)) return;  // NEON
    if (is(0xec000000, 0xec000000)) {
      coprocessor();
      if (op_.kind == Kind::kOther) bar_pc();
    } else if (is(0xfe400000, 0xe8000000)) {
      op_.rn = read(16);
      multiple(bit(20), field(0, 16), bit(23), bit(24), bit(21));
      if (bit(23) == bit(24) || bit(kSp) || (bit(kPc) && (!bit(20) || bit(kLr)))) invalid();
    } else if (is(0xfe400000, 0xe8400000)) {
      is(0x01200000, 0) ? exclusive_or_table() : pair();
    } else if (is(0xf8008000, 0xf0008000)) {
      control();
    } else if (is(0xff100000, 0xf9000000)) {
      vector_transfer();
    } else if (is(0xfe000000, 0xf8000000)) {
      single_transfer();
    } else if (is(0xfa000000, 0xf2000000)) {
      plain_constant();
    } else {
      is(0xfe000000, 0xfa000000) ? registers_only() : arithmetic();
      bar_pc();
    }
  }

 private:
  [[nodiscard]] uint32_t twelve_bits() const {
    return field(26, 1) << 11 | field(12, 3) << 8 | field(0, 8);
  }

  [[nodiscard]] uint32_t modified_constant() const {
    static constexpr std::array<uint32_t, 4> kPatterns = {1, 0x10001, 0x1000100, 0x1010101};
    const uint32_t code = twelve_bits();
    return code < 0x400 ? kPatterns[code >> 8] * field(0, 8)
                        : std::rotr(0x80 | field(0, 7), static_cast<int>(code >> 7));
  }

  void arithmetic() {
    enum { kAnd = 0, kOrr = 2, kOrn = 3, kEor = 4, kAdd = 8, kSub = 13 };
    constexpr uint32_t kDefined = 0x6d5f;
    const uint32_t operation = field(21, 4);
    if ((kDefined >> operation & 1) == 0 || bit(15)) return invalid();
    const bool sums = operation == kAdd || operation == kSub;
    const bool moves = (operation == kOrr || operation == kOrn) && field(16, 4) == kPc;
    const bool compares =
        (sums || operation == kAnd || operation == kEor) && bit(20) && field(8, 4) == kPc;
    if (!moves) op_.rn = read(16);
    if (!compares) op_.rd = write(8);
    if (bit(28)) {
      const uint32_t constant = modified_constant();
      if (moves) set(Kind::kConstant, static_cast<int32_t>(bit(21) ? ~constant : constant));
      if (sums && !compares) {
        set(Kind::kAddConstant, static_cast<int32_t>(operation == kAdd ? constant : 0 - constant));
      }
      if (compares && operation == kSub) set(Kind::kCompare, static_cast<int32_t>(constant));
      return;
    }
    op_.rm = read(0);
    op_.shift = field(12, 3) << 2 | field(6, 2);
    if (compares || field(4, 2) != 0) return;
    if (operation == kAdd) op_.kind = Kind::kAdd;
    if (moves && operation == kOrr && op_.shift == 0) op_.kind = Kind::kMove;
  }

  void plain_constant() {
    enum { kAdd = 0, kMove = 4, kSub = 10, kMoveTop = 12, kInsert = 22 };
    const uint32_t operation = field(20, 5);
    const auto constant = static_cast<int32_t>(twelve_bits());
    op_.rd = write(8);
    if (operation == kAdd || operation == kSub) {
      op_.rn = read(16);
      set(Kind::kAddConstant, operation == kAdd ? constant : -constant);
    } else if (operation == kMove || operation == kMoveTop) {
      if (operation == kMoveTop) read(8);
      set(operation == kMove ? Kind::kConstant : Kind::kMoveTop,
          static_cast<int32_t>(field(16, 4) << 12) | constant);
    } else {  // Saturation and bit fields.
      if (operation != kInsert || field(16, 4) != kPc) read(16);
      if (operation == kInsert) read(8);
      bar_pc();
      if (operation < 16 || operation > 28 || bit(20) || bit(26) || bit(5)) invalid();
    }
    if (op_.rd == kPc) invalid();
  }

  // Shifts, extensions, multiplies and divisions.
  void registers_only() {
    const bool extends = is(0x01800080, 0x00000080);
    extends ? read_if_any(16) : void(read(16));
    read(0);
    op_.rd = write(8);
    if (!bit(24)) {
      const bool names_one_twice = is(0x00d000c0, 0x00900080);  // rev, rbit, clz
      if (field(12, 4) != 15 || (names_one_twice && field(16, 4) != field(0, 4))) invalid();
    } else if (!bit(23)) {
      const bool subtracts = is(0x00700010, 0x00000010) || field(20, 3) == 6;
      subtracts ? void(read(12)) : read_if_any(12);
      if (field(6, 2) != 0) invalid();
    } else if (field(4, 4) != 15) {
      write(12);
      if (bit(22)) reads(field(8, 4)), reads(field(12, 4));
    }
  }

  void control() {
    const uint32_t sign = field(26, 1);
    if (!is(0x5000, 0)) {
      const uint32_t high =
          sign << 2 | (~(field(13, 1) ^ sign) & 1) << 1 | (~(field(11, 1) ^ sign) & 1);
      branch(bit(14) ? Kind::kCall : Kind::kBranch,
             extended(high << 22 | field(16, 10) << 12 | field(0, 11) << 1, 25));
      if (bit(14)) op_.target = bit(12) ? op_.target | 1 : op_.target & ~3U;
      if (!bit(12) && bit(0)) invalid();
    } else if (field(23, 3) != 7) {
      op_.condition = field(22, 4);
      const uint32_t high = sign << 2 | field(11, 1) << 1 | field(13, 1);
      branch(Kind::kBranch, extended(high << 18 | field(16, 6) << 12 | field(0, 11) << 1, 21));
    } else if (is(0xfff0f000, 0xf7f0a000)) {  // udf
      op_.kind = Kind::kTrap;
    } else if (is(0xfffff0ff, 0xf3ef8000)) {  // mrs
      write(8);
      bar_pc();
    } else if (is(0xfff0f0ff, 0xf3808000)) {  // msr
      read(16);
      bar_pc();
    } else if (bits_ == 0xf3af8000) {
      op_.kind = Kind::kNop;
    } else if (!is(0xffffff00, 0xf3af8000) && !is(0xffffff00, 0xf3bf8f00)) {  // Hints; barriers.
      invalid();
    }
  }

  void single_transfer() {
    const unsigned width = 1U << field(21, 2);
    op_.rn = read(16);
    if (width == 8 || (bit(24) && width == 4) || (op_.rn == kPc && !bit(20))) return invalid();
    if (field(12, 4) == kPc && (width < 4 || !bit(20))) {
      op_.pc_fields = 0;  // pld, which may as well miss.
      op_.reads &= ~(1U << kPc);
      if (!bit(20) || (op_.rn != kPc && !bit(23) && field(8, 2) != 0)) invalid();
      return;
    }
    transfer(bit(20), width, field(12, 4));
    if (bit(23) || op_.rn == kPc) {
      op_.value = with_sign(field(0, 12));
    } else if (bit(11)) {
      address(with_sign(field(0, 8), 9), bit(10), bit(8));
      if (!bit(10) && !bit(8)) invalid();
    } else {
      index_by(read(0), field(4, 2), bit(20) && !bit(24));
      if (field(6, 5) != 0 || op_.rm >= kPc) invalid();
    }
  }

  void pair() {
    op_.rn = read(16);
    transfer(bit(20), 8, field(12, 4), field(8, 4));
    address(with_sign(4 * field(0, 8)), bit(24), bit(21));
    if (op_.rn == kPc && !bit(20)) invalid();
  }

  void exclusive_or_table() {
    op_.rn = read(16);
    if (is(0x0090ffe0, 0x0090f000)) {
      op_.kind = Kind::kTableBranch;
      op_.width = bit(4) ? 2 : 1;
      op_.rm = read(0);
      writes(kPc);
      if (op_.rm == kPc || op_.rm == kSp || op_.rn == kSp) invalid();
      return;
    }
    bit(20) ? write(12) : read(12);
    if (!bit(23) || (bit(6) && field(4, 2) != 3)) {
      op_.kind = bit(20) ? Kind::kLoadExclusive : Kind::kStoreExclusive;
    }
    if (!bit(23)) {
      if (!bit(20)) write(8);
    } else {
      if (field(4, 3) == 7) bit(20) ? write(8) : read(8);
      if (!bit(20) && bit(6)) write(0);
      if (field(6, 2) == 0) invalid();
    }
    bar_pc();
  }
};

}  // namespace

void decode_narrow(Op& op) { Narrow(op).run(); }
void decode_wide(Op& op) { Wide(op).run(); }

}  // namespace sonde::code::arm
