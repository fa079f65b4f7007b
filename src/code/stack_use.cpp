#include "code/stack_use.h"

#include <deque>
#include <unordered_set>

namespace sonde::code {

StackUse follow_stack(const CodeMap& map, const binary::Body& body) {
  struct Path {
    LinkAddress at;
    std::optional<int64_t> depth = 0;  // Bytes pushed since the entry.
    bool framed = false;               // The frame pointer is set up.
    bool sure = true;                  // It has passed no call, which might not return.
  };
  const Conventions& abi = map.cpu().conventions();
  StackUse use;
  std::unordered_set<uint64_t> seen;
  for (std::deque<Path> paths = {{body.range.begin}}; !paths.empty();) {
    Path path = paths.front();
    paths.pop_front();
    if (!body.range.contains(path.at)) {
      if (path.sure && path.depth.value_or(0) != 0) use.entered_mid_frame.push_back(path.at);
      continue;
    }
    const std::optional<Instruction> in = map.at(path.at);
    if (!in || !seen.insert(path.at.value).second) continue;

    const auto offset = static_cast<int64_t>(in->target.value);
    if ((in->operand == Operand::kStack && path.depth == offset) ||
        (in->operand == Operand::kFrame && path.framed && offset == abi.frame_return_slot)) {
      use.reads_return = true;
    }
    if (in->flow == Flow::kPlain || in->flow == Flow::kPushOrPop) {
      const Effects effects = map.effects(*in);
      if (effects.destination == abi.frame_pointer)
        path.framed = effects.source == abi.stack_pointer;
      path.depth = path.depth && effects.pushes ? std::optional(*path.depth + *effects.pushes)
                                                : std::nullopt;
      if (path.depth.value_or(0) < 0) use.reads_return = true;
    }
    if (in->is_jump()) paths.push_front({in->target, path.depth, path.framed, path.sure});
    path.at = in->end();
    if (in->is_call()) {
      path.sure = false;
      paths.push_back(path);
    } else if (in->falls_through()) {
      paths.push_front(path);
    }
  }
  return use;
}

}  // namespace sonde::code
