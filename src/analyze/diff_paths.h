// The call trees of two traces, laid over each other. Times are in nanoseconds.
#pragma once

#include <vector>

#include "analyze/call_tree.h"
#include "analyze/diff_match.h"

namespace sonde::analyze {

struct JointNode {
  NodeId parent = kRootNode;  // Always an earlier one.
  MatchId match = kNoMatch;
  Both<bool> present{};
  Both<uint64_t> calls{};
  Both<double> total{};
  Both<double> self{};
  Both<double> net{};           // The total without interference.
  Both<double> kernel{};        // The part of `net` in which the kernel worked.
  Both<double> interference{};  // Directly inside it.
  // Left to the caller:
  bool chosen = false;  // It is at or below a target, if there is one.
  bool calls_changed = false;

  [[nodiscard]] bool is_one_sided() const { return present[kOld] != present[kNew]; }
};

// It has no node for interference, for what only one trace could see, or for a clone that its own
// function called: none of those makes a path new.
struct JointTree {
  std::vector<JointNode> nodes;
  NodeId other_paths = kRootNode;  // As in a CallTree, with each path that either had no room for.
};

JointTree join_trees(Both<const Model*> models, const Matching& matching, Both<CallTree> trees);

// For each node, whether none above it has its match.
std::vector<bool> outermost_nodes(const std::vector<JointNode>& nodes, size_t matches);

}  // namespace sonde::analyze
