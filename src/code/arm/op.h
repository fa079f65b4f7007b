// One instruction of 32-bit ARM, in either state, as far as a tracer must understand it.
//
// All of a C library is decoded while the program waits to start, and Capstone needs twenty times
// as long as these masks do. They know every class of instruction and its general registers, but
// tell apart only those that branch, use the stack or build addresses. op_test.cpp compares them
// with Capstone.
#pragma once

#include <cstdint>
#include <optional>

#include "base/file.h"

namespace sonde::code::arm {

inline constexpr uint8_t kIp = 12;
inline constexpr uint8_t kSp = 13;
inline constexpr uint8_t kLr = 14;
inline constexpr uint8_t kPc = 15;

enum Condition : uint8_t {
  kLower = 3,
  kLowerOrSame = 9,
  kAlways = 14,
};
constexpr uint8_t opposite(uint8_t condition) { return condition ^ 1; }

enum class Kind : uint8_t {
  kInvalid,
  kOther,
  kNop,
  kTrap,
  kSyscall,
  kIfThen,
  kBranch,         // To `target`.
  kCompareBranch,  // cbz and cbnz, likewise.
  kCall,           // To `target`, whose low bit gives its state.
  kCallRegister,   // blx rm
  kExchange,       // bx rm
  kTableBranch,    // tbb and tbh: by the entry of `width` bytes at rn + rm * width.
  kCompare,        // rn with `value`.
  kConstant,       // rd = value
  kMoveTop,        // The upper half of rd = value
  kMove,           // rd = rm
  kAddConstant,    // rd = rn + value
  kAdd,            // rd = rn + (rm << shift)
  kLoad,           // rd = the word at rn + value
  kLoadIndexed,    // rd = the `width` bytes at rn + (rm << shift)
  kLoadMultiple,   // Of `data`, from rn + value on.
  kStore,          // Of `data`, likewise; one register or more.
  kAccess,         // Any other use of the `width` bytes at rn + value.
  kLoadExclusive,  // Of up to a word. That of a pair also serves alone, as an atomic load.
  kStoreExclusive,
  kToArm,  // Thumb's `bx pc` and the halfword that it skips.
  kStub,   // A whole entry of a PLT: ip = target, and a jump to the address found there.
};

struct Op {
  uint32_t address = 0;
  uint32_t bits = 0;       // Of two halfwords, the first is on top.
  uint32_t pc_fields = 0;  // The bits that name pc as an operand to read.
  uint32_t target = 0;     // Also the address that an operand relative to pc stands for.
  int32_t value = 0;
  int16_t writeback = 0;  // What is added to rn, if that is a constant.
  uint16_t reads = 0;     // A bit for each register.
  uint16_t writes = 0;
  uint16_t data = 0;  // The registers that are loaded or stored as whole words.
  Kind kind = Kind::kOther;
  bool thumb = false;
  uint8_t size = 4;
  uint8_t condition = kAlways;
  uint8_t rd = 0;
  uint8_t rn = 0;
  uint8_t rm = 0;
  uint8_t shift = 0;
  uint8_t width = 0;

  [[nodiscard]] uint32_t end() const { return address + size; }
  [[nodiscard]] uint32_t pc() const { return address + (thumb ? 4 : 8); }
  [[nodiscard]] bool is_conditional() const {
    return condition != kAlways || kind == Kind::kCompareBranch;
  }
  [[nodiscard]] bool reads_from(unsigned one) const { return (reads >> one & 1) != 0; }
  [[nodiscard]] bool writes_to(unsigned one) const { return (writes >> one & 1) != 0; }
  [[nodiscard]] bool is_call() const { return kind == Kind::kCall || kind == Kind::kCallRegister; }
  [[nodiscard]] bool is_branch() const {
    return kind == Kind::kBranch || kind == Kind::kCompareBranch;
  }
  // It reads the constant at `target`.
  [[nodiscard]] bool has_literal() const {
    return (kind == Kind::kLoad || kind == Kind::kAccess) && rn == kPc && width != 0;
  }
  // libgcc's unwinder opens with such a push.
  [[nodiscard]] bool pushes_pc() const {
    return kind == Kind::kStore && rn == kSp && (data >> kPc) != 0 && writeback < 0 &&
           value == writeback;
  }
  // Only what jumps to a computed address, and is no call, writes to pc.
  [[nodiscard]] bool is_return() const {
    if (!writes_to(kPc)) return false;
    return kind == Kind::kLoadMultiple || (kind == Kind::kLoad && rn == kSp) ||
           ((kind == Kind::kExchange || kind == Kind::kMove) && rm == kLr);
  }
  // How many bytes the stack grows by, if that is fixed.
  [[nodiscard]] std::optional<int32_t> pushes() const {
    if (!writes_to(kSp)) return 0;
    if (rn != kSp) return std::nullopt;
    if (kind == Kind::kAddConstant) return static_cast<int32_t>(0 - static_cast<uint32_t>(value));
    return writeback != 0 ? std::optional<int32_t>(-writeback) : std::nullopt;
  }
};

// `bytes` start at the address and end where the code does.
void decode(Bytes bytes, uint32_t address, bool thumb, Op& op);

// For a branch that stays where it is: the addresses that its encoding can reach.
struct Reach {
  uint32_t back = 0;  // Both are from Op::pc().
  uint32_t forward = 0;
};
Reach reach_of(const Op& branch);

}  // namespace sonde::code::arm
