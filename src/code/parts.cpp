#include "code/parts.h"

#include <numeric>

namespace sonde::code {
namespace {

using binary::kNoOwner;

// The cold part of a function without a frame has an FDE like any function's. But it comes right
// after its owner's in the table, only its owner jumps to it, and it lies apart or jumps back.
uint32_t owner_of_unnamed(const CodeMap& map, const binary::Body& body) {
  const binary::FunctionList& list = map.functions();
  const LinkRange range = body.range;
  if (body.frame == nullptr || map.called().has(range.begin)) return body.owner;
  const binary::Body* hot = list.body_at(body.frame->follows);
  if (hot == nullptr || hot == &body || hot->owner == kNoOwner) return body.owner;

  // gcc opens a cold part with a nop if it starts with a landing pad, and only then gives its
  // frame.
  if (const auto first = map.at(range.begin);
      first && first->flow == Flow::kFill &&
      !list.frames.as_called(list.frames.row_at(*body.frame, first->end()))) {
    return hot->owner;
  }

  bool from_hot = false;
  bool from_others = false;
  for (LinkAddress at = range.begin; (at = map.jumped_to().first_in({at, range.end})) != range.end;
       at = at + 1) {
    map.each_jump_to(at, [&](LinkAddress from) {
      from_hot = from_hot || hot->range.contains(from);
      from_others = from_others || (!hot->range.contains(from) && !range.contains(from));
    });
    if (from_others) return body.owner;
  }
  if (from_hot && hot + 1 != &body && !map.pinned().has(range.begin)) return hot->owner;

  bool jumps_back = false;
  const LinkAddress end = hot->range.end;
  for (LinkAddress at = hot->range.begin; (at = map.jumped_to().first_in({at + 1, end})) != end;) {
    map.each_jump_to(at,
                     [&](LinkAddress from) { jumps_back = jumps_back || range.contains(from); });
  }
  return jumps_back ? hot->owner : body.owner;
}

}  // namespace

std::vector<uint32_t> find_owners(const CodeMap& map) {
  const binary::FunctionList& list = map.functions();
  std::vector<uint32_t> owners(list.functions.size());
  std::iota(owners.begin(), owners.end(), 0);
  for (const binary::Body& body : list.bodies) {
    if (body.owner == kNoOwner) continue;
    const binary::Function& function = list.functions[body.owner];
    if (function.name.empty() && function.range == body.range &&
        function.range.begin != map.module().entry()) {
      owners[body.owner] = owner_of_unnamed(map, body);
    }
  }
  for (uint32_t i = 0; i < owners.size(); ++i) {
    // A part of a part is no compiler's work.
    if (owners[owners[i]] != owners[i]) owners[i] = i;
  }
  return owners;
}

// A retpoline calls into itself, over a trap for speculation, and there replaces its return
// address.
bool is_retpoline(const CodeMap& map, const binary::Function& function) {
  if (function.name.starts_with("__x86_indirect_thunk") || function.name == "__x86_return_thunk" ||
      function.name.starts_with("__llvm_retpoline")) {
    return true;
  }
  if (!map.irregular().has(function.range.begin) || function.range.size() > 32) return false;
  const std::optional<Instruction> first = map.at(function.range.begin);
  return function.name.empty() && first && first->flow == Flow::kCall &&
         first->target > first->end() && function.range.contains(first->target);
}

}  // namespace sonde::code
