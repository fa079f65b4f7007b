#include "analyze/diff_paths.h"

#include <unordered_map>

namespace sonde::analyze {

std::vector<JointNode> join_trees(Both<const Model*> models, const Matching& matching,
                                  const Both<std::vector<TreeNode>>& trees) {
  std::vector<JointNode> joint(1, {.present = {true, true}});
  std::unordered_map<uint64_t, NodeId> children;
  children.reserve(trees[kOld].size());
  for (const Side side : kSides) {
    const Model& model = *models[side];
    const std::vector<TreeNode>& tree = trees[side];
    const auto ns = [&](uint64_t ticks) { return static_cast<double>(model.to_ns(ticks)); };
    std::vector<NodeId> place(tree.size(), kRootNode);
    std::vector<bool> interferes(tree.size());
    for (NodeId id = 1; id < tree.size(); ++id) {
      const TreeNode& node = tree[id];
      const NodeId parent = place[id] = place[node.parent];
      const MatchId match = matching.of_callee[side][node.callee];
      const CalleeId caller = tree[node.parent].callee;
      interferes[id] = interferes[node.parent] || matching.matches[match].interference;
      if (interferes[id]) {
        joint[parent].interference[side] += ns(node.weight.self);
        continue;
      }
      const bool is_inner = matching.of_callee[side][caller] == match &&
                            is_part_of(model.callee(node.callee), model.callee(caller));
      if (!is_inner && matching.matches[match].unseen.empty()) {
        const auto [found, is_new] =
            children.try_emplace(uint64_t{parent} << 32 | match, static_cast<NodeId>(joint.size()));
        if (is_new) joint.push_back({parent, match});
        JointNode& own = joint[place[id] = found->second];
        own.present[side] = true;
        own.calls[side] += node.weight.calls;
        own.total[side] += ns(node.weight.total);
      }
      joint[place[id]].self[side] += ns(node.weight.self);
    }
  }
  for (size_t id = joint.size() - 1; id != kRootNode; --id) {
    JointNode& node = joint[id];
    const Match& match = matching.matches[node.match];
    const bool kernel_works = match.callee.layer > Layer::kLibrary && !match.wait;
    for (const Side side : kSides) {
      node.net[side] += node.self[side];
      node.kernel[side] += kernel_works ? node.self[side] : 0;
      joint[node.parent].net[side] += node.net[side];
      joint[node.parent].kernel[side] += node.kernel[side];
    }
  }
  return joint;
}

std::vector<bool> outermost_nodes(const std::vector<JointNode>& nodes, size_t matches) {
  std::vector<NodeId> first_child(nodes.size(), kRootNode);
  std::vector<NodeId> sibling(nodes.size(), kRootNode);
  for (NodeId id = 1; id < nodes.size(); ++id) {
    sibling[id] = std::exchange(first_child[nodes[id].parent], id);
  }
  std::vector<bool> outermost(nodes.size());
  std::vector<size_t> open(matches);
  for (NodeId id = first_child[kRootNode]; id != kRootNode;) {
    outermost[id] = open[nodes[id].match]++ == 0;
    NodeId next = first_child[id];
    for (; next == kRootNode && id != kRootNode; id = nodes[id].parent) {
      --open[nodes[id].match];
      next = sibling[id];
    }
    id = next;
  }
  return outermost;
}

}  // namespace sonde::analyze
