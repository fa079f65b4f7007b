// What unwind tables would have said about a body that has none.
#pragma once

#include <vector>

#include "code/code_map.h"

namespace sonde::code {

struct StackUse {
  bool reads_return = false;
  std::vector<LinkAddress> entered_mid_frame;  // Where it jumps with data still on the stack.
};

StackUse follow_stack(const CodeMap& map, const binary::Body& body);

}  // namespace sonde::code
