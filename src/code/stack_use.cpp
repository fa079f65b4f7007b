#include "code/stack_use.h"

#include <deque>
#include <unordered_set>

namespace sonde::code {
namespace {

// Depths are in bytes pushed since the entry.
struct Path {
  LinkAddress at;
  std::optional<int64_t> depth = 0;
  std::optional<int64_t> slot;  // The depth at which the stack holds the return address.
  bool in_link = false;         // The link register holds it.
  bool framed = false;          // The frame pointer is set up.
  bool sure = true;             // It has passed no call, which might not return.
};

bool uses_slot(const Conventions& abi, const Instruction& in, const Path& path) {
  const auto offset = static_cast<int64_t>(in.target.value);
  return (in.operand == Operand::kStack && path.depth && path.slot == *path.depth - offset) ||
         (in.operand == Operand::kFrame && path.framed && offset == abi.frame_return_slot);
}

// Says whether the instruction does more with the return address than save or restore it.
bool follow_link(Register link, const Effects& effects, bool from_slot, Path& path) {
  std::optional<int64_t> slot;
  if (effects.link_slot && path.depth) slot = *path.depth - *effects.link_slot;
  const bool reads = path.in_link && has(effects.reads, link);
  if (reads && effects.link_slot) path.slot = slot;
  if (!has(effects.writes, link)) return reads ? !effects.link_slot : from_slot;
  path.in_link = from_slot || (effects.link_slot && (!slot || slot == path.slot));
  return reads;
}

}  // namespace

StackUse follow_stack(const CodeMap& map, const binary::Body& body) {
  const Conventions& abi = map.cpu().conventions();
  Path first{.at = body.range.begin, .in_link = abi.link_register != kNoRegister};
  if (!first.in_link) first.slot = 0;
  StackUse use;
  std::unordered_set<uint64_t> seen;
  for (std::deque<Path> paths = {first}; !paths.empty();) {
    Path path = paths.front();
    paths.pop_front();
    if (!body.range.contains(path.at)) {
      if (path.sure && path.depth.value_or(0) != 0) use.entered_mid_frame.push_back(path.at);
      continue;
    }
    const std::optional<Instruction> in = map.at(path.at);
    if (!in || !seen.insert(path.at.value).second) continue;

    bool reads = uses_slot(abi, *in, path);
    if (in->flow == Flow::kPlain || in->flow == Flow::kPushOrPop) {
      const Effects effects = map.effects(*in);
      if (first.in_link) reads = follow_link(abi.link_register, effects, reads, path);
      if (effects.destination == abi.frame_pointer)
        path.framed = effects.source == abi.stack_pointer;
      path.depth = path.depth && effects.pushes ? std::optional(*path.depth + *effects.pushes)
                                                : std::nullopt;
      if (path.depth.value_or(0) < 0) reads = true;
    } else if (path.in_link && in->flow == Flow::kIndirectCall) {
      reads = map.effects(*in).source == abi.link_register;
    }
    use.reads_return = use.reads_return || reads;
    if (in->is_jump()) {
      paths.push_front(path);
      paths.front().at = in->target;
    }
    path.at = in->end();
    if (in->is_call()) {
      path.sure = path.in_link = false;
      paths.push_back(path);
    } else if (in->falls_through()) {
      paths.push_front(path);
    }
  }
  return use;
}

}  // namespace sonde::code
