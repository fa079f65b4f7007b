// Instructions that only work together, and so are one to the rest of the planner: nothing may
// come between them, and they move as a whole.
#pragma once

#include <array>
#include <span>

#include "code/arm/op.h"

namespace sonde::code::arm {

// An IT block, without its IT and with the conditions in its Ops; `mov lr, pc` and the jump that it
// makes a call of; or a single Op.
struct Unit {
  uint32_t address = 0;
  uint8_t count = 0;
  bool has_if_then = false;
  bool links = false;  // Its last Op is a call, or a jump that serves as one.
  std::array<Op, 4> all;

  [[nodiscard]] std::span<const Op> ops() const { return {all.data(), count}; }
  [[nodiscard]] const Op& last() const { return all[count - 1]; }
  [[nodiscard]] uint32_t end() const { return last().end(); }
  [[nodiscard]] bool is_valid() const { return last().kind != Kind::kInvalid; }
  [[nodiscard]] bool has_syscall() const;
  [[nodiscard]] bool falls_through() const {
    const Op& op = last();
    return links || op.is_conditional() ||
           !(op.writes_to(kPc) || op.kind == Kind::kBranch || op.kind == Kind::kTrap);
  }
  // Whether a copy elsewhere can do the same. A stand-in for pc is saved on the stack, which hides
  // the stack pointer; and a list of registers has no room for one.
  [[nodiscard]] bool is_movable() const;
};

// `bytes` start at the address and end where the code does.
void decode(Bytes bytes, uint32_t address, bool thumb, Unit& unit);

}  // namespace sonde::code::arm
