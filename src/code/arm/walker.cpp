// The danger is a call that never returns, with a literal pool after it. The loads that reveal a
// pool mostly come before it, so low addresses go first, and what follows a call waits until all
// else is done. Even then it counts only if it decodes as far as its next call or jump.
#include "code/arm/walker.h"

#include <algorithm>

namespace sonde::code::arm {

void Walker::walk(Place start, bool is_entry) {
  Path path;
  if (!is_entry) path.frame = {std::nullopt, true};
  add(path, start);
  for (;;) {
    while (!waiting_.empty()) {
      std::pop_heap(waiting_.begin(), waiting_.end());
      path = paths_[waiting_.back().path];
      free_paths_.push_back(waiting_.back().path);
      waiting_.pop_back();
      follow(path);
    }
    if (callees_.empty()) return;
    add({}, callees_.back());
    callees_.pop_back();
  }
}

void Walker::add(const Path& path, Place place, bool after_call) {
  if (!text_.is_open(place)) return;
  if (free_paths_.empty()) {
    free_paths_.push_back(paths_.size());
    paths_.emplace_back();
  }
  const uint32_t index = free_paths_.back();
  free_paths_.pop_back();
  paths_[index] = path;
  paths_[index].place = place;
  paths_[index].after_call = after_call;
  waiting_.push_back({uint64_t{after_call} << 32 | place.pointer, index});
  std::push_heap(waiting_.begin(), waiting_.end());
}

void Walker::follow(Path& path) {
  if (path.after_call && text_.content(path.place.address()) == Text::kUnknown &&
      !is_sound_run(path)) {
    return;
  }
  while (text_.is_open(path.place) && text_.read(path.place, unit_)) {
    if (text_.has(unit_.address, Text::kEntry)) path = {path.place};
    text_.add_code(path.place, unit_.end());
    if (!pass(path, unit_)) return;
    path.place = place_after(unit_);
    if (unit_.last().kind != Kind::kNop || text_.has(unit_.address, Text::kFallenTo)) {
      text_.add(unit_.end(), Text::kFallenTo);
    }
  }
}

bool Walker::is_sound_run(const Path& path) {
  uint32_t literal = UINT32_MAX;
  bool only_fill = true;
  for (Place place = path.place;; place = place_after(unit_)) {
    if (text_.has(place.address(), Text::kEntry)) return only_fill;
    if (text_.is_code(place)) return true;
    if (only_fill && place.thumb() && place.address() % 4 == 0 &&
        is_arm_prologue(text_.number_at(place.address(), 4).value_or(0))) {
      return false;
    }
    if (!text_.read(place, unit_) || unit_.end() > literal) return false;
    const Op& last = unit_.last();
    if ((last.bits == 0 && last.kind != Kind::kToArm) ||
        (path.frame.saved_lr && only_fill && is_prologue(last))) {
      return false;
    }
    only_fill = only_fill && last.kind == Kind::kNop;
    if (last.has_literal() && last.target > last.address) literal = std::min(literal, last.target);
    if (last.kind == Kind::kCall && !text_.may_be_code({last.target})) return false;
    if (last.is_branch() && !text_.may_be_code(Place::at(last.target, last.thumb))) return false;
    if (unit_.links || last.kind == Kind::kSyscall || !unit_.falls_through()) return true;
  }
}

// False if the path does not go straight on.
bool Walker::pass(Path& path, const Unit& unit) {
  std::optional<Value> result;
  for (const Op& op : unit.ops()) {
    if (op.has_literal()) text_.add_data(op.target, op.width);
    if (op.kind == Kind::kCompare) {
      path.compared = op.value;
      path.known &= ~op.reads;  // If it is a table's entry, it is the index into another.
    }
    if (op.kind == Kind::kOther && op.writes == 0) path.compared.reset();
    if (op.kind == Kind::kLoadExclusive || op.kind == Kind::kStoreExclusive)
      exclusives.push_back(op);
    if (unit.has_if_then ||
        (op.thumb && op.size == 4 && op.kind != Kind::kCall && op.kind != Kind::kToArm)) {
      saw_thumb2 = true;
    }
    result = result_of(path, op, unit.address);
    path.frame.follow(op);
    path.known &= ~op.writes;
    if (result && op.rd != kPc && !op.writes_to(kPc)) {
      path.known |= 1U << op.rd;
      path.values[op.rd] = *result;
    }
    if (op.reads_from(kPc) && !unit.is_movable()) {
      survey_.immovable.push_back({{unit.address}, {unit.end()}});
    }
  }
  constexpr uint32_t kLongestDispatch = 10;
  if (++path.cases_age > kLongestDispatch) path.cases = 0;

  const Op& last = unit.last();
  if (unit.links || last.is_branch() || last.writes_to(kPc) || last.kind == Kind::kNop) {
    survey_.notable.add(LinkAddress{unit.address});
  }
  if (unit.links || last.kind == Kind::kSyscall) {
    if (call(path, last)) add(path, place_after(unit), true);
    return false;
  }
  if (last.is_branch()) {
    branch(path, last);
  } else if (last.writes_to(kPc) && !last.is_return() && last.kind != Kind::kStub) {
    jump_to_computed(path, last, result);
  }
  return unit.falls_through();
}

void Walker::branch(Path& path, const Op& op) {
  const Place target = Place::at(op.target, op.thumb);
  if (path.frame.is_bare()) {
    bare_jumps.push_back(
        {op.address, target, op.is_conditional() || text_.has(op.address, Text::kLabel)});
  } else if (path.frame.depth) {
    text_.add(op.target, Text::kLabel);
  }
  // A switch tests its index right before it jumps.
  const auto let_pass = [&](uint8_t condition) {
    if (!path.compared || (condition != kLowerOrSame && condition != kLower)) return;
    path.cases = *path.compared + (condition == kLowerOrSame ? 1 : 0);
    path.cases_age = 0;
  };
  const uint32_t cases = path.cases;
  let_pass(op.condition);
  add(path, target);
  path.cases = cases;
  let_pass(opposite(op.condition));
}

// False if it is known not to come back.
bool Walker::call(Path& path, const Op& op) {
  constexpr uint16_t kPreserved = 0x0ff0;
  if (op.kind == Kind::kCall || op.kind == Kind::kBranch) {
    const Place callee{op.target};
    survey_.pinned.add(LinkAddress{callee.address()});
    if (text_.may_be_code(callee) && !text_.has(callee.address(), Text::kEntry)) {
      text_.add_entry(callee);
      called.push_back(callee);
      callees_.push_back(callee);
    }
    if (op.thumb && follow_switch_helper(path, op)) return false;
  }
  path.known &= kPreserved;
  path.cases = 0;
  path.compared.reset();
  return true;
}

}  // namespace sonde::code::arm
