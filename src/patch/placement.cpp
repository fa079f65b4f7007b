#include "patch/placement.h"

#include <algorithm>
#include <vector>

namespace sonde::patch {
namespace {

using code::Flow;
using code::Instruction;

// A loop that is closed by a short branch fits in this, and can move whole.
constexpr uint64_t kLongestMove = 160;

// The next instruction that a move which has come as far as `last` may take in.
std::optional<Instruction> next_to_move(const Layout& layout, const Instruction& last) {
  const code::CodeMap& map = layout.map();
  LinkAddress at = last.end();
  if (!last.falls_through()) {
    while (map.padding().has(at) && at - last.end() < kLongestMove) at = at + 1;
    if (!map.jumped_to().has(at)) return std::nullopt;
  }
  const std::optional<Instruction> next = map.at(at);
  const bool other_function = layout.is_entry(at) && map.functions().function_at(at) != nullptr;
  return next && next->flow != Flow::kLandingMark && !other_function ? next : std::nullopt;
}

// Tries ever longer moves from a probe point. Calls and system calls are better left in place, so
// a move takes one in only to make room for the door.
bool move_entry(Layout& layout, LinkAddress point, Effort effort, bool with_syscalls = false) {
  const LinkAddress door_end = point + layout.forms(point).near_size;
  for (std::optional<Instruction> in = layout.map().at(point);
       in && in->end() - point <= kLongestMove; in = next_to_move(layout, *in)) {
    if (in->flow == Flow::kSyscall && !with_syscalls) break;
    if (in->is_call() && in->address >= door_end) break;
    const bool too_short =
        effort == Effort::kClosed && in->end() < door_end && in->falls_through() && !in->is_call();
    if (!too_short && layout.move({.range = {point, in->end()}, .effort = effort})) return true;
    if (effort >= Effort::kMakeRoom && in->end() >= door_end + 16) break;
  }
  return false;
}

// A moved call returns where the CPU expects only if a small call can be written over its end. This
// gives a call so near the point that a near door would leave no room for that.
std::optional<Instruction> cramped_call(const Layout& layout, LinkAddress point) {
  const unsigned door = layout.forms(point).near_size;
  std::optional<Instruction> in = layout.map().at(point);
  while (in && !in->is_call() && in->end() - point < door) in = next_to_move(layout, *in);
  return in && in->is_call() && in->end() - point < door + layout.forms(point).call_size
             ? in
             : std::nullopt;
}

bool move_around_call(Layout& layout, LinkAddress point, const Instruction& call) {
  const JumpForms& forms = layout.forms(point);
  if (call.address - point >= forms.short_size) {
    return layout.move({.range = {point, call.address}, .effort = Effort::kIslands});
  }
  return call.end() - point >= forms.short_size + forms.call_size &&
         layout.move(
             {.range = {point, call.end()}, .effort = Effort::kIslands, .short_door = true});
}

// For a function with no room for any jump. If only direct branches lead to it, it needs no door;
// nor then does it need its landing mark.
bool move_without_door(Layout& layout, LinkAddress entry, LinkAddress point) {
  const code::CodeMap& map = layout.map();
  const std::optional<Instruction> first = map.at(point);
  const std::optional<Instruction> last = map.falling_into(entry);
  if (!first || map.pinned().has(entry) || (last && !last->is_call())) return false;
  return layout.move(
      {.range = {entry, first->end()}, .effort = Effort::kMakeRoom, .no_door = entry == point});
}

// Moves the one-byte instruction at `point` and all that a prefixed door after it would cover.
bool overlap_prefixed_door(Layout& layout, LinkAddress point) {
  const LinkRange range{point, point + 1 + layout.forms(point).near_size + 1};
  for (LinkAddress at = range.begin; at < range.end; at = at + 1) {
    const std::optional<Instruction> in = layout.map().at(at);
    if (in && (in->flow == Flow::kSyscall || in->flow == Flow::kLandingMark)) return false;
  }
  return !layout.map().irregular().any_in(range) &&
         std::ranges::any_of(layout.forms(point).idle_prefixes, [&](uint8_t prefix) {
           return layout.move({.range = range, .effort = Effort::kOverlap, .prefix = prefix});
         });
}

}  // namespace

LinkAddress probe_point(const code::CodeMap& map, LinkAddress entry) {
  const std::optional<Instruction> first = map.at(entry);
  return first && first->flow == Flow::kLandingMark ? first->end() : entry;
}

// Each round leaves to the next only what it could not do, so that the entries with a choice do not
// take the room of those without.
void place_entries(Layout& layout, std::span<const LinkAddress> entries) {
  std::vector<LinkAddress> left(entries.begin(), entries.end());
  const auto round = [&](auto place) {
    std::erase_if(left, [&](LinkAddress entry) {
      const LinkAddress point = probe_point(layout.map(), entry);
      return layout.moved().has(point) || place(entry, point);
    });
  };
  round([&](LinkAddress, LinkAddress point) {
    return !cramped_call(layout, point) && move_entry(layout, point, Effort::kClosed);
  });
  round([&](LinkAddress, LinkAddress point) {
    const std::optional<Instruction> call = cramped_call(layout, point);
    return (call && (move_around_call(layout, point, *call) ||
                     move_entry(layout, point, Effort::kClosed))) ||
           move_entry(layout, point, Effort::kIslands);
  });
  round([&](LinkAddress entry, LinkAddress point) {
    return move_entry(layout, point, Effort::kMakeRoom) ||
           move_entry(layout, point, Effort::kMakeRoom, true) ||
           move_without_door(layout, entry, point);
  });
  // An overlapping door depends on the byte after it, so those further on come first.
  std::ranges::reverse(left);
  round([&](LinkAddress, LinkAddress point) {
    return move_entry(layout, point, Effort::kOverlap) || overlap_prefixed_door(layout, point);
  });
}

void place_syscall(Layout& layout, LinkAddress site, bool comes_back) {
  constexpr uint64_t kSpan = 32;
  const code::CodeMap& map = layout.map();
  const std::optional<Instruction> syscall = map.at(site);
  if (!syscall || layout.moved().has(site)) return;

  const auto movable = [](const std::optional<Instruction>& in) {
    return in && !in->is_call() && in->flow != Flow::kSyscall && in->flow != Flow::kLandingMark;
  };
  std::vector<LinkAddress> begins = {site};
  for (auto in = map.falling_into(site); movable(in) && site - in->address < kSpan;
       in = map.falling_into(in->address)) {
    begins.push_back(in->address);
  }
  std::vector<LinkAddress> ends = {syscall->end()};
  for (auto in = next_to_move(layout, *syscall); movable(in) && in->end() - site < kSpan;
       in = next_to_move(layout, *in)) {
    ends.push_back(in->end());
  }

  const auto try_all = [&](Effort effort, bool in_place) {
    if (in_place && comes_back && layout.moved().has(syscall->end())) return false;
    for (const LinkAddress end : std::span(ends).subspan(in_place && comes_back ? 1 : 0)) {
      for (const LinkAddress begin : begins) {
        Move move{.range = {begin, end}, .effort = effort, .comes_back = comes_back};
        if (in_place) move.staying = site;
        if (layout.move(move)) return true;
      }
    }
    return false;
  };
  for (const bool in_place : {true, false}) {
    if (try_all(Effort::kClosed, in_place) || try_all(Effort::kIslands, in_place)) return;
  }
  try_all(Effort::kMakeRoom, false);
}

}  // namespace sonde::patch
