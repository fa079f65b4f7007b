// The call tree as a list of stacks, for the formats that have sums and no times.
#pragma once

#include <functional>
#include <span>
#include <string>
#include <vector>

#include "analyze/tree_walk.h"

namespace sonde::exports {

// These formats know a function by its name alone. So where a name is in several layers, as `write`
// is, the inner ones get their layer after it. By callee; kNoCallee stands for frames left out.
std::vector<std::string> frame_names(const analyze::Model& model);

struct SourcePlace {
  std::string file;  // Empty if unknown.
  uint64_t line = 0;
};
SourcePlace source_place(const analyze::Model& model, analyze::CalleeId id);

// All lines of the scope's call tree. Warns if that had no room for some paths.
void walk_paths(const analyze::Scope& scope,
                const std::function<void(const analyze::TreeLine&)>& use);

// Outermost first, with the calls and the self time of the last. All but its last two frames are
// those of the stack before.
using StackUser =
    std::function<void(std::span<const analyze::CalleeId> stack, uint64_t calls, uint64_t ns)>;

// Each stack is listed whole, so a deep recursion would grow with the square of its depth. Stacks
// therefore keep only their outermost frames and their innermost one, with a warning.
void list_stacks(const analyze::Scope& scope, const StackUser& use);

}  // namespace sonde::exports
