// The part of Layout that finds islands, or makes room for them.
#include <algorithm>

#include "patch/layout.h"

namespace sonde::patch {
namespace {

// The most code that is moved for the sake of one island.
constexpr uint64_t kRoomToMake = 20;

// An island is under the module's own unwind tables, which were written for what was there before.
enum class Unwinding : uint8_t { kRight, kStops, kWrong };

Unwinding unwinding_at(const binary::Frames& frames, LinkAddress island, LinkAddress user) {
  const binary::Frame* here = frames.at(island);
  if (here == nullptr) return Unwinding::kStops;
  const binary::Frame* there = frames.at(user);
  if (there == nullptr) return Unwinding::kWrong;
  const binary::FrameRow got = frames.row_at(*here, island);
  const binary::FrameRow wanted = frames.row_at(*there, user);
  const bool same_state = got.base == wanted.base && got.offset == wanted.offset;
  const bool same_frame = here == there || (frames.as_called(got) && here->lsda.value == 0);
  return same_state && same_frame ? Unwinding::kRight : Unwinding::kWrong;
}

}  // namespace

bool Layout::connect(const Stranded& jump, Effort effort, size_t first_shared) {
  const LinkAddress from = jump.address;
  const LinkRange window = jump.window;
  std::optional<LinkAddress> island;
  for (size_t i = first_shared; i < near_jumps_.size(); ++i) {
    const NearJump& other = near_jumps_[i];
    if (other.label == jump.label && window.contains(other.address)) island = other.address;
  }
  // Making room may move the branch itself, and then it needs none.
  const auto needless = [&] { return jump.door_size == 0 && moved_.has(from); };
  if (needless()) return true;
  // Where a branch has room for a door, it needs no island either.
  if (const std::optional<code::Instruction> branch = map_.at(from);
      jump.door_size == 0 && branch && branch->size >= forms(from).near_size) {
    return attempt({.range = branch->range(), .effort = effort});
  }
  if (!island) {
    island = find_island(window, from);
    if (!island && effort >= Effort::kMakeRoom && make_room(window, from)) {
      if (needless()) return true;
      island = find_island(window, from);
    }
    if (!island && window.size() == 1) return connect_by_step(jump, effort, first_shared);
    if (!island) return false;
    write_near(*island, jump.label);
  }
  short_jumps_.push_back({from, *island, jump.door_size});
  return true;
}

// Where an overlapping door must land, there may be room for a second short jump if not for more.
bool Layout::connect_by_step(const Stranded& jump, Effort effort, size_t first_shared) {
  const LinkRange step{jump.window.begin, jump.window.begin + forms_.short_size};
  if (!is_vacant(step)) return false;
  change(taken_, step);
  short_jumps_.push_back({jump.address, step.begin, jump.door_size});
  return connect(
      {step.begin, forms_.short_size, jump.label, reach_from(step.begin, forms_.short_size)},
      effort, first_shared);
}

std::optional<LinkAddress> Layout::find_island(LinkRange window, LinkAddress user) const {
  std::optional<LinkAddress> best;
  Unwinding best_unwinding = Unwinding::kWrong;
  const unsigned size = forms(user).near_size;
  const unsigned step = map_.cpu().conventions().alignment;
  for (LinkAddress at{round_up(window.begin.value, step)}; at < window.end; at = at + step) {
    if (!is_vacant({at, at + size})) continue;
    const Unwinding unwinding = unwinding_at(map_.functions().frames, at, user);
    if (unwinding == Unwinding::kRight) return at;
    if (!best || unwinding < best_unwinding) {
      best = at;
      best_unwinding = unwinding;
    }
    at = at + (size - step);
  }
  return best;
}

bool Layout::make_room(LinkRange window, LinkAddress user) {
  // To lengthen a move costs the program nothing, while a new one costs it two jumps.
  for (const bool lengthen : {true, false}) {
    for (LinkAddress at = window.begin - std::min(kRoomToMake, window.begin.value);
         (at = map_.starts().first_in({at, window.end})) != window.end; at = at + 1) {
      if (moved_.has(at - 1) == lengthen && make_room_from(at, window, user)) return true;
    }
  }
  return false;
}

bool Layout::make_room_from(LinkAddress begin, LinkRange window, LinkAddress user) {
  // Code that needs no probe is moved only where we are surest of it.
  const binary::Body* body = map_.functions().body_at(begin);
  if (moved_.has(begin) || map_.irregular().has(begin) ||
      (body != nullptr ? body->stubs : map_.functions().body_at(user) != nullptr) ||
      !(is_entry(begin) || map_.jumped_to().has(begin) || map_.falling_into(begin))) {
    return false;
  }
  for (LinkAddress end = begin; end - begin < kRoomToMake && !map_.irregular().has(end);) {
    const std::optional<code::Instruction> in = map_.at(end);
    if (!in || in->is_call() || in->flow == code::Flow::kSyscall ||
        in->flow == code::Flow::kLandingMark) {
      return false;
    }
    end = in->end();
    const Checkpoint before = checkpoint();
    if (attempt({.range = {begin, end}})) {
      const LinkRange vacated{
          std::max(window.begin, begin - std::min<uint64_t>(forms(user).near_size, begin.value)),
          std::min(window.end, end)};
      if (find_island(vacated, user)) return true;
      undo(before);
    }
    if (!in->falls_through()) break;
  }
  return false;
}

}  // namespace sonde::patch
