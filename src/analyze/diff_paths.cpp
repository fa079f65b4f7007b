#include "analyze/diff_paths.h"

#include <algorithm>

namespace sonde::analyze {
namespace {

class Joiner {
 public:
  Joiner(Both<const Model*> models, const Matching& matching)
      : models_(models), matching_(matching) {}

  JointTree join(Both<CallTree> trees) && {
    const Both<bool> lacks_paths = {!trees[kOld].has_all_paths(), !trees[kNew].has_all_paths()};
    nodes_.reserve(trees[kOld].nodes.size() + trees[kNew].nodes.size());
    for (const Side side : kSides) add(side, std::exchange(trees[side], {}).nodes);
    if (lacks_paths[kOld] || lacks_paths[kNew]) keep_only_comparable_paths(lacks_paths);
    add_up();
    return {std::move(nodes_), other_paths_};
  }

 private:
  NodeId child_of(NodeId parent, MatchId match) {
    if (const NodeId id = index_.find(parent, match); id != kRootNode) return id;
    nodes_.push_back({parent, match});
    return index_.add(parent, match);
  }

  void add(Side side, const std::vector<TreeNode>& tree) {
    const Model& model = *models_[side];
    const auto ns = [&](uint64_t ticks) { return static_cast<double>(model.to_ns(ticks)); };
    std::vector<NodeId> place(tree.size(), kRootNode);
    std::vector<bool> interferes(tree.size());
    for (NodeId id = 1; id < tree.size(); ++id) {
      const TreeNode& node = tree[id];
      const NodeId parent = place[id] = place[node.parent];
      const MatchId match = matching_.of_callee[side][node.callee];
      const CalleeId caller = tree[node.parent].callee;
      interferes[id] = interferes[node.parent] || matching_.matches[match].interference;
      if (interferes[id]) {
        nodes_[parent].interference[side] += ns(node.weight.self);
        continue;
      }
      const bool is_inner = matching_.of_callee[side][caller] == match &&
                            is_part_of(model.callee(node.callee), model.callee(caller));
      if (!is_inner && matching_.matches[match].unseen.empty()) {
        place[id] = child_of(parent, match);
        JointNode& own = nodes_[place[id]];
        own.present[side] = true;
        own.calls[side] += node.weight.calls;
        own.total[side] += ns(node.weight.total);
      }
      nodes_[place[id]].self[side] += ns(node.weight.self);
    }
  }

  // That a tree had no room for a path does not make it new in the other. So the other's calls
  // along it join the rest too, which then are the same calls in both.
  void keep_only_comparable_paths(Both<bool> lacks_paths) {
    const Model& model = *models_[kOld];
    other_paths_ =
        child_of(kRootNode, matching_.of_callee[kOld][model.callee_of_site()[model.other_paths()]]);
    nodes_[other_paths_].present = {true, true};
    const std::vector<bool> outermost = outermost_nodes(nodes_, matching_.matches.size());
    std::vector<bool> goes(outermost.size());
    for (NodeId id = 1; id < outermost.size(); ++id) {
      const JointNode node = nodes_[id];
      goes[id] = node.parent != kRootNode && node.parent != other_paths_ &&
                 (goes[node.parent] ||
                  (node.is_one_sided() && lacks_paths[node.present[kOld] ? kNew : kOld]));
      if (!goes[id]) continue;
      const NodeId loose_id = child_of(other_paths_, node.match);
      JointNode& loose = nodes_[loose_id];
      for (const Side side : kSides) {
        loose.present[side] = loose.present[side] || node.present[side];
        loose.calls[side] += node.calls[side];
        loose.total[side] += outermost[id] ? node.total[side] : 0;
        loose.self[side] += node.self[side];
        loose.interference[side] += node.interference[side];
      }
    }
    goes.resize(nodes_.size());
    std::vector<NodeId> place(nodes_.size(), kRootNode);
    NodeId kept = 1;
    for (NodeId id = 1; id < nodes_.size(); ++id) {
      if (goes[id]) continue;
      nodes_[id].parent = place[nodes_[id].parent];
      nodes_[place[id] = kept++] = nodes_[id];
    }
    nodes_.resize(kept);
    other_paths_ = place[other_paths_];
  }

  void add_up() {
    for (size_t id = nodes_.size() - 1; id != kRootNode; --id) {
      JointNode& node = nodes_[id];
      const Match& match = matching_.matches[node.match];
      const bool kernel_works = match.callee.layer > Layer::kLibrary && !match.wait;
      for (const Side side : kSides) {
        node.net[side] += node.self[side];
        node.kernel[side] += kernel_works ? node.self[side] : 0;
        nodes_[node.parent].net[side] += node.net[side];
        nodes_[node.parent].kernel[side] += node.kernel[side];
      }
    }
    if (other_paths_ == kRootNode) return;
    // The nodes below do not add up to a total then. Only their interference can be taken out.
    std::vector<Both<double>> interference(nodes_.size());
    for (size_t id = nodes_.size() - 1; id != kRootNode; --id) {
      JointNode& node = nodes_[id];
      for (const Side side : kSides) {
        interference[node.parent][side] += interference[id][side] += node.interference[side];
        if (id == other_paths_) continue;
        node.net[side] = std::max(node.total[side] - interference[id][side], 0.0);
      }
    }
  }

  Both<const Model*> models_;
  const Matching& matching_;
  std::vector<JointNode> nodes_ = {{.present = {true, true}}};
  PathIndex index_;
  NodeId other_paths_ = kRootNode;
};

}  // namespace

JointTree join_trees(Both<const Model*> models, const Matching& matching, Both<CallTree> trees) {
  return Joiner(models, matching).join(std::move(trees));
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
