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
  Both<double> interference{};  // Directly inside it.
};

// It has no node for interference, for what only one trace could see, or for a clone that its own
// function called: none of those makes a path new.
std::vector<JointNode> join_trees(Both<const Model*> models, const Matching& matching,
                                  const Both<std::vector<TreeNode>>& trees);

// For each node, whether none above it has its match.
std::vector<bool> outermost_nodes(const std::vector<JointNode>& nodes, size_t matches);

}  // namespace sonde::analyze
