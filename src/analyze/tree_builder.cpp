#include "analyze/tree_builder.h"

#include <numeric>

namespace sonde::analyze {

TreeBuilder::TreeBuilder(const Scope& scope, TreeBounds bounds, By by)
    : scope_(scope), bounds_(bounds), callee_of_site_(scope.model().callee_of_site()) {
  bounds_.only_below_function = bounds.only_below_function && scope.has_function();
  if (by == By::kSites) {
    std::iota(callee_of_site_.begin(), callee_of_site_.end(), 1);
  } else if (!scope.model().regions().all().empty()) {
    regions_ = &scope.model().regions();
  }
}

NodeId TreeBuilder::correct_guess(NodeId parent, SiteId site, Ticks time) {
  const NodeId id = node_of(parent, site, time);
  // What an OpenMP worker's share belongs under depends on its time.
  if (parent != kRootNode || regions_ == nullptr) *guess_ = id;
  return id;
}

NodeId TreeBuilder::node_of(NodeId parent, SiteId site, Ticks time) {
  const CalleeId callee = callee_of_site_[site];
  if (parent == kRootNode && regions_ != nullptr) {
    if (const Fork* fork = regions_->fork_of(callee, *thread_, time)) {
      for (const CalleeId id : regions_->path_of(*fork)) parent = child_of(parent, id);
    }
  }
  return child_of(parent, callee);
}

NodeId TreeBuilder::child_of(NodeId parent, CalleeId callee) {
  if (bounds_.only_below_function && parent != kRootNode && index_[parent].parent == kRootNode &&
      !scope_.is_target(index_[parent].key)) {
    parent = kRootNode;
  }
  if (!is_loose(parent)) {
    if (const NodeId id = index_.find(parent, callee); id != kRootNode) return id;
    // There are no more of these than there are functions.
    if (nodes_.size() <= bounds_.most_paths || parent == kRootNode) return add(parent, callee);
  }
  if (has_all_paths()) {
    other_paths_ = add(kRootNode, kNoCallee);
    loose_.assign(std::max(callee_of_site_.size() + 1, scope_.model().callees().size()), kRootNode);
  }
  if (loose_[callee] == kRootNode) loose_[callee] = add(other_paths_, callee);
  return loose_[callee];
}

NodeId TreeBuilder::add(NodeId parent, CalleeId callee) {
  make_room(nodes_);
  nodes_.push_back({parent, callee});
  const PathIndex::Link* const before = &index_[kRootNode];
  const NodeId id = index_.add(parent, callee);
  if (&index_[kRootNode] != before) guess_ = &index_[kRootNode].guesses[0];
  return id;
}

// An OpenMP worker's share is in the totals along the path that started it.
void TreeBuilder::add_to_origin(NodeId bottom, uint64_t ticks) {
  for (NodeId id = nodes_[bottom].parent; id != kRootNode; id = nodes_[id].parent) {
    nodes_[id].weight += {.total = ticks, .thread = thread_id_};
  }
}

CallTree TreeBuilder::take_tree() {
  if (!has_all_paths()) {
    TreeNode& rest = nodes_[other_paths_];
    rest = {.callee = callee_of_site_[scope_.model().other_paths()]};
    for (const NodeId id : loose_) {
      rest.weight += {.total = nodes_[id].weight.self, .thread = nodes_[id].weight.thread};
    }
  }
  index_ = {};
  guess_ = &index_[kRootNode].guesses[0];
  return {.nodes = std::exchange(nodes_, {{}}),
          .other_paths = std::exchange(other_paths_, kRootNode),
          .only_below_function = bounds_.only_below_function};
}

}  // namespace sonde::analyze
