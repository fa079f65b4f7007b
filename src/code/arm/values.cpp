// The part of Walker that follows constants through registers. An address is built by two or three
// instructions, which may lie far apart, and so is the target of a switch.
#include <algorithm>
#include <bit>
#include <string_view>

#include "code/arm/walker.h"

namespace sonde::code::arm {
namespace {

using namespace std::string_view_literals;

constexpr uint32_t kMostCases = 1 << 14;

// libgcc's __gnu_thumb1_case_*, which find a table of offsets at their return address.
struct SwitchHelper {
  std::string_view opening;
  uint8_t width;
  bool is_signed;
};
constexpr std::array<SwitchHelper, 5> kSwitchHelpers = {{
    // push {r1}; mov r1, lr; lsrs r1, 1; lsls r1, 1; ldrb or ldrsb r1, [r1, r0]
    {"\x02\xb4\x71\x46\x49\x08\x49\x00\x09\x5c"sv, 1, false},
    {"\x02\xb4\x71\x46\x49\x08\x49\x00\x09\x56"sv, 1, true},
    // push {r0, r1}; mov r1, lr; lsrs r1, 1; lsls r0, 1; lsls r1, 1; ldrh or ldrsh r1, [r1, r0]
    {"\x03\xb4\x71\x46\x49\x08\x40\x00\x49\x00\x09\x5a"sv, 2, false},
    {"\x03\xb4\x71\x46\x49\x08\x40\x00\x49\x00\x09\x5e"sv, 2, true},
    // push {r0, r1}; mov r1, lr; adds r1, 2; lsrs r1, 2
    {"\x03\xb4\x71\x46\x02\x31\x89\x08"sv, 4, true},
}};

}  // namespace

std::optional<Walker::Value> Walker::value_of(const Path& path, const Op& op, unsigned one) {
  if (one == kPc) return Value{op.pc()};
  return (path.known >> one & 1) != 0 ? std::optional(path.values[one]) : std::nullopt;
}

std::optional<Walker::Value> Walker::result_of(const Path& path, const Op& op, uint32_t unit) {
  const auto number_in = [&](unsigned one) {
    const std::optional<Value> value = value_of(path, op, one);
    return value && value->form == Value::kNumber ? std::optional(value->number) : std::nullopt;
  };
  const auto pointer = [&](uint32_t address) {
    refer(unit, address, false);
    return Value{address};
  };
  // Where it is not position-independent, a constant may be an address as it stands.
  const auto constant = [&](uint32_t number) {
    return text_.module().position_independent() ? Value{number} : pointer(number);
  };
  switch (op.kind) {
    case Kind::kConstant:
      return Value{static_cast<uint32_t>(op.value), Value::kSmall};
    case Kind::kMoveTop:
      if (const std::optional<Value> low = value_of(path, op, op.rd)) {
        return constant((low->number & 0xffff) | static_cast<uint32_t>(op.value) << 16);
      }
      break;
    case Kind::kMove:
    case Kind::kExchange:
      return value_of(path, op, op.rm);
    case Kind::kAddConstant:
      if (op.rn == kPc) return pointer(op.target);
      if (std::optional<Value> sum = value_of(path, op, op.rn); sum && sum->form != Value::kEntry) {
        sum->number += op.value;
        return sum;
      }
      break;
    case Kind::kAdd: {
      const std::optional<Value> first = value_of(path, op, op.rn);
      const std::optional<Value> second = value_of(path, op, op.rm);
      const std::optional<uint32_t> left = number_in(op.rn);
      const std::optional<uint32_t> right = op.shift == 0 ? number_in(op.rm) : std::nullopt;
      if (left && right)
        return op.reads_from(kPc) ? pointer(*left + *right) : Value{*left + *right};
      const std::optional<Value> other = left ? second : first;
      if (!left && !right) break;
      const uint32_t base = left ? *left : *right;
      if (!other || other->form != Value::kEntry) return Value{base, Value::kOnwards};
      return Value::entry(other->table, other->width, other->number + base,
                          (other->shift + op.shift) % 32);
    }
    case Kind::kLoad:
    case Kind::kAccess:
    case Kind::kLoadMultiple:
      if (op.rn == kPc) {
        const auto literal = op.kind == Kind::kLoad ? text_.number_at(op.target, 4) : std::nullopt;
        if (literal) return constant(*literal);
      } else if (const std::optional<uint32_t> base = number_in(op.rn)) {
        // A literal that is too wide or too far for a load of its own.
        const uint32_t at = *base + op.value;
        if (at % 4 == 0 && text_.content(at) == Text::kUnknown && !text_.has(at, Text::kEntry)) {
          text_.add_data(at, std::max<uint32_t>(op.width, 4 * std::popcount(op.data)));
        }
      }
      break;
    case Kind::kLoadIndexed: {
      const std::optional<uint32_t> base = number_in(op.rn);
      const std::optional<uint32_t> index = number_in(op.rm);
      if (base && index && op.shift == 0 && op.width == 4 &&
          text_.content(*base + *index) == Text::kOutside) {
        refer(unit, *base + *index, true);  // A slot of the GOT.
      } else if (base || (index && op.shift == 0)) {
        return Value::entry(base ? *base : *index, op.width);
      }
      break;
    }
    case Kind::kTableBranch:
      if (const auto table = number_in(op.rn)) return Value::entry(*table, op.width, op.pc(), 1);
      break;
    default:
      break;
  }
  return std::nullopt;
}

void Walker::refer(uint32_t unit, uint32_t target, bool loads) {
  if (text_.content(target) != Text::kOutside) {
    pointers.push_back(target);
  } else if (text_.module().segment_at({target}) == nullptr) {
    return;
  }
  text_.add(unit, Text::kHasValue);
  if (loads) survey_.notable.add(LinkAddress{unit});
  references.push_back({unit, target, loads});
}

void Walker::jump_to_computed(Path& path, const Op& op, std::optional<Value> value) {
  if (op.condition == kLowerOrSame && path.compared) path.cases = *path.compared + 1;
  const bool keeps_state = op.thumb && (op.kind == Kind::kMove || op.kind == Kind::kAdd);
  if (value && value->form == Value::kEntry) return follow_table(path, op, *value);
  if (value && value->form == Value::kNumber) {  // A veneer.
    const Place target{value->number | (keeps_state ? 1 : 0)};
    survey_.pinned.add(LinkAddress{target.address()});
    // Only one that follows its own load leads there on every path.
    const bool is_sure = op.reads_from(kPc) || (op.kind == Kind::kExchange && op.rm == kIp);
    if (is_sure && !text_.has(op.address, Text::kHasValue))
      refer(op.address, target.pointer, false);
    if (op.is_conditional() || !text_.may_be_code(target)) return;
    if (path.frame.is_bare()) bare_jumps.push_back({op.address, target});
    return add(path, target);
  }
  if (op.thumb && op.kind == Kind::kAdd) {
    // clang: add r, pc; ldrb or ldrh r, [r, 4]; lsls r, 1; add pc, r; and the table.
    const uint32_t load = text_.number_at(op.address - 4, 2).value_or(0) >> 6;
    if (load == 0x1e4 || load == 0x222) {
      const uint8_t width = load == 0x1e4 ? 1 : 2;
      return follow_table(path, op, Value::entry(op.address + 2, width, op.pc(), 1));
    }
  }
  if (value && value->form == Value::kOnwards) {
    follow_branches(path, Place::at(value->number, op.thumb));
  }
  // In ARM state, any instruction has room for its own door.
  const bool is_tail_call =
      op.kind == Kind::kExchange && (path.frame.is_bare() || !path.frame.saved_lr);
  if (op.thumb && !is_tail_call) survey_.unclear_jumps.push_back({op.address});
}

// Without a bound, a table ends where the first of its cases begins.
void Walker::follow_table(const Path& path, const Op& jump, Value entry, bool is_signed) {
  const bool is_switch = jump.kind != Kind::kExchange;
  const bool is_inline = text_.content(entry.table) != Text::kOutside;
  const uint32_t count = path.cases != 0 ? std::min(path.cases, kMostCases) : kMostCases;
  // A table elsewhere may as well hold pointers to functions, which are found as such.
  if (!is_inline && entry.number == 0 && (path.cases == 0 || !is_switch)) return;
  uint32_t lowest = UINT32_MAX;
  for (uint32_t i = 0, at = entry.table; i < count && at < lowest; ++i, at += entry.width) {
    std::optional<uint32_t> number = text_.number_at(at, entry.width);
    if (!number || text_.is_start(at) || table_allowance_ == 0) return;
    --table_allowance_;
    if (is_signed && entry.width < 4 && *number >> (8 * entry.width - 1) != 0) {
      *number -= 1U << 8 * entry.width;
    }
    const Place target = Place::at(entry.number + (*number << entry.shift), jump.thumb);
    const bool in_table = target.address() >= entry.table && target.address() < at + entry.width;
    if (in_table || !text_.may_be_code(target)) {
      if (path.cases == 0) return;
    } else {
      if (target.address() > at) lowest = std::min(lowest, target.address());
      add_case(path, target);
    }
    text_.add_data(at, entry.width);
  }
}

// A table of branches, or unrolled code that is entered in its middle.
void Walker::follow_branches(const Path& path, Place first) {
  const uint32_t count = path.cases != 0 ? std::min(path.cases, kMostCases) : kMostCases;
  Unit unit;
  Place place = first;
  for (uint32_t i = 0; i < count && table_allowance_ > 0 && text_.read(place, unit); ++i) {
    --table_allowance_;
    const bool is_branch = unit.last().kind == Kind::kBranch && !unit.falls_through();
    // The last case may do without its branch.
    if (is_branch || i == 0 || !first.thumb()) add_case(path, place);
    if (!is_branch) return;
    place = place_after(unit);
  }
}

bool Walker::follow_switch_helper(const Path& path, const Op& call) {
  const Bytes bytes = text_.bytes_at(call.target & ~1U);
  const std::string_view callee(reinterpret_cast<const char*>(bytes.data()), bytes.size());
  for (const SwitchHelper& helper : kSwitchHelpers) {
    if (!callee.starts_with(helper.opening)) continue;
    const bool of_words = helper.width == 4;
    const uint32_t table = of_words ? (call.end() + 2) & ~3U : call.end();
    follow_table(path, call, Value::entry(table, helper.width, table, of_words ? 0 : 1),
                 helper.is_signed);
    return true;
  }
  return false;
}

void Walker::add_case(const Path& path, Place place) {
  survey_.pinned.add(LinkAddress{place.address()});
  text_.add(place.address(), Text::kLabel);
  add(path, place);
}

}  // namespace sonde::code::arm
