// Hiding a layer, rooting the tree at a function and turning it over all merge nodes that were
// apart. An upturned tree can also be many times larger than the real one. So none of them is
// built: a branch is a set of real nodes, and is split into its branches only when the walk gets
// there.
#include "analyze/tree_walk.h"

#include <algorithm>

namespace sonde::analyze {
namespace {

// Where the walk is in the real tree, and the node whose weight it carries. These differ only on
// the way up.
struct Member {
  NodeId at;
  NodeId origin;
};

struct Branch {
  TreeLine line;
  // Its members, in those of the walk. All from `free` on are done with when its turn comes.
  size_t begin = 0;
  size_t end = 0;
  size_t free = 0;
  uint64_t measure = 0;
};

class Walk {
 public:
  Walk(const Scope& scope, const CallTree& tree, const TreeView& view)
      : scope_(scope),
        nodes_(tree.nodes),
        other_paths_(tree.other_paths),
        only_below_function_(tree.only_below_function),
        view_(view),
        links_(nodes_.size()),
        group_of_(scope.model().callees().size()) {
    for (CalleeId id = 0; id < group_of_.size(); ++id) shown_.push_back(scope.shows(id) ? 1 : 0);
    for (auto id = static_cast<NodeId>(nodes_.size() - 1); id != kRootNode; --id) {
      links_[id].next_sibling = std::exchange(links_[nodes_[id].parent].first_child, id);
    }
    if (view.callers) find_ways_up();
    if (is_weighed_by_calls(scope.model())) count_calls_below();
  }

  // Until `use` returns false.
  void run(const std::function<bool(const TreeLine&)>& use) {
    pending_.clear();
    members_.clear();
    whole_ = 0;
    if (view_.callers) {
      for (NodeId id = 1; id < nodes_.size(); ++id) {
        if (is_root(id) && id != other_paths_) members_.push_back({id, id});
      }
    } else {
      add_nearest_below(kRootNode, [&](NodeId id) { return is_root(id); });
    }
    for (const Member& root : members_) {
      if (root.at != other_paths_) whole_ += static_cast<double>(measure_of(root));
    }
    const bool gathers = view_.gathers_loose_events && !view_.callers && !scope_.has_function();
    push_branches(0, gathers ? gather_loose() : members_.size(), 0);

    while (!pending_.empty()) {
      const Branch branch = pending_.back();
      pending_.pop_back();
      if (!use(branch.line)) return;
      members_.resize(branch.free);
      const auto [begin, end] = branch.line.gathers ? std::pair(branch.begin, branch.end)
                                : view_.callers     ? step_up(branch)
                                                    : step_down(branch);
      push_branches(begin, end, branch.line.depth + 1);
    }
  }

 private:
  struct Links {
    NodeId first_child = kRootNode;
    NodeId next_sibling = kRootNode;
  };
  struct WayUp {
    NodeId shown_parent = kRootNode;
    NodeId outermost = kRootNode;  // The first node on its path with the same callee.
  };

  [[nodiscard]] bool shows(NodeId id) const { return shown_[nodes_[id].callee] != 0; }
  [[nodiscard]] bool is_root(NodeId id) const {
    if (!scope_.has_function()) return shows(id);
    return scope_.is_target(nodes_[id].callee) || (id == other_paths_ && only_below_function_);
  }

  // Visits the nodes below `top`, but not those below one for which `enter` returns false.
  void descend(NodeId top, auto enter, auto leave) const {
    for (NodeId id = links_[top].first_child; id != kRootNode;) {
      if (enter(id) && links_[id].first_child != kRootNode) {
        id = links_[id].first_child;
        continue;
      }
      for (leave(id); links_[id].next_sibling == kRootNode; leave(id)) {
        id = nodes_[id].parent;
        if (id == top) return;
      }
      id = links_[id].next_sibling;
    }
  }

  void add_nearest_below(NodeId top, auto wanted) {
    const auto enter = [&](NodeId id) {
      if (!wanted(id)) return true;
      members_.push_back({id, id});
      return false;
    };
    descend(top, enter, [](NodeId) {});
  }

  // These two return where the members of the next level are.
  std::pair<size_t, size_t> step_down(const Branch& branch) {
    for (size_t index = branch.begin; index < branch.end; ++index) {
      add_nearest_below(members_[index].at, [&](NodeId id) { return shows(id); });
    }
    return {branch.free, members_.size()};
  }

  std::pair<size_t, size_t> step_up(const Branch& branch) {
    size_t end = branch.begin;
    for (size_t index = branch.begin; index < branch.end; ++index) {
      const NodeId caller = caller_of(members_[index]);
      if (caller != kRootNode) members_[end++] = {caller, members_[index].origin};
    }
    return {branch.begin, end};
  }

  // Returns how many roots are left.
  size_t gather_loose() {
    const auto loose = std::partition(members_.begin(), members_.end(), [&](const Member& root) {
      const TreeNode& node = nodes_[root.at];
      return node.parent != kRootNode || scope_.model().callee(node.callee).layer < Layer::kSyscall;
    });
    const auto left = static_cast<size_t>(loose - members_.begin());
    if (left == 0 || left == members_.size()) return members_.size();
    Branch branch{{.gathers = true}, left, members_.size(), members_.size()};
    for (const Member& member : std::span(members_).subspan(left)) {
      branch.line.weight += weight_of(member);
      branch.measure += measure_of(member);
    }
    branch.line.weight.self = 0;
    branch.line.share = share_of(branch);
    pending_.push_back(branch);
    return left;
  }

  void find_ways_up() {
    ways_up_.resize(nodes_.size());
    std::vector<NodeId> on_path(group_of_.size(), kRootNode);
    const auto enter = [&](NodeId id) {
      const NodeId parent = nodes_[id].parent;
      NodeId& first = on_path[nodes_[id].callee];
      if (first == kRootNode) first = id;
      ways_up_[id] = {parent == kRootNode || shows(parent) ? parent : ways_up_[parent].shown_parent,
                      first};
      return true;
    };
    descend(kRootNode, enter, [&](NodeId id) {
      if (ways_up_[id].outermost == id) on_path[nodes_[id].callee] = kRootNode;
    });
  }

  // After the first step, a recursion is crossed in one. Otherwise each of its n levels would
  // walk up through all the others.
  [[nodiscard]] NodeId caller_of(Member member) const {
    const NodeId from = member.at == member.origin ? member.at : ways_up_[member.at].outermost;
    return ways_up_[from].shown_parent;
  }

  [[nodiscard]] Weight weight_of(Member member) const {
    Weight weight = nodes_[member.origin].weight;
    if (!view_.callers && other_paths_ != kRootNode &&
        nodes_[member.origin].parent == other_paths_) {
      weight.total = weight.self;  // What it called is beside it.
    }
    if (view_.callers && ways_up_[member.origin].outermost != member.origin) weight.total = 0;
    return weight;
  }

  void count_calls_below() {
    calls_below_.resize(nodes_.size());
    for (size_t id = nodes_.size() - 1; id != kRootNode; --id) {
      calls_below_[id] += nodes_[id].weight.calls;
      if (!view_.callers) calls_below_[nodes_[id].parent] += calls_below_[id];
    }
  }

  [[nodiscard]] uint64_t measure_of(Member member) const {
    if (!calls_below_.empty()) return calls_below_[member.origin];
    const Weight weight = weight_of(member);
    // When every function is a root, only self times add up to the whole.
    return view_.callers && !scope_.has_function() ? weight.self : weight.total;
  }

  [[nodiscard]] double share_of(const Branch& branch) const {
    return whole_ > 0 ? static_cast<double>(branch.measure) / whole_ : 0;
  }

  [[nodiscard]] bool keeps(const TreeLine& line) const {
    // What has no time, or none that is known, cannot be judged by it.
    const bool timeless = whole_ == 0 || scope_.model().callee(line.callee).instant ||
                          (line.weight.untimed_calls > 0 && !view_.callers);
    return line.depth < view_.most_depth &&
           (line.share >= view_.least_share || (timeless && calls_below_.empty()));
  }

  // Brings the members of each callee together, and gives each callee a branch in `groups_`.
  void group_by_callee(size_t begin, size_t end, size_t depth) {
    groups_.clear();
    sorting_.clear();
    for (const Member& member : std::span(members_).subspan(begin, end - begin)) {
      const CalleeId callee = nodes_[member.at].callee;
      uint32_t& group = group_of_[callee];
      if (group >= groups_.size() || groups_[group].line.callee != callee) {
        group = static_cast<uint32_t>(groups_.size());
        groups_.push_back({.line = {.depth = depth, .callee = callee}, .free = members_.size()});
      }
      groups_[group].line.weight += weight_of(member);
      groups_[group].measure += measure_of(member);
      ++groups_[group].end;
      sorting_.emplace_back(member, group);
    }
    for (size_t next = begin; Branch & group : groups_) {
      group.begin = next;
      next += std::exchange(group.end, next);
    }
    for (const auto& [member, group] : sorting_) members_[groups_[group].end++] = member;
  }

  void push_branches(size_t begin, size_t end, size_t depth) {
    if (begin == end) return;
    group_by_callee(begin, end, depth);
    TreeLine rest{.depth = depth};
    size_t kept = 0;
    for (Branch& branch : groups_) {
      branch.line.share = share_of(branch);
      if (keeps(branch.line)) {
        groups_[kept++] = branch;
      } else {
        ++rest.left_out;
        rest.weight += branch.line.weight;
        rest.share += branch.line.share;
      }
    }
    groups_.resize(kept);
    // The last one pushed is walked first.
    if (rest.left_out > 0) pending_.push_back({.line = rest, .free = members_.size()});
    std::ranges::sort(groups_, {}, [&](const Branch& branch) {
      return std::tuple(branch.measure, branch.line.weight.calls, ~branch.line.callee);
    });
    pending_.insert(pending_.end(), groups_.begin(), groups_.end());
  }

  const Scope& scope_;
  const std::vector<TreeNode>& nodes_;
  NodeId other_paths_;
  bool only_below_function_;
  const TreeView& view_;
  std::vector<uint8_t> shown_;  // By callee.
  std::vector<Links> links_;
  std::vector<Member> members_;
  std::vector<Branch> groups_;
  std::vector<uint32_t> group_of_;  // By callee. May be stale.
  std::vector<std::pair<Member, uint32_t>> sorting_;
  std::vector<WayUp> ways_up_;
  std::vector<uint64_t> calls_below_;  // With its own. Empty if the tree is weighed by time.
  std::vector<Branch> pending_;
  double whole_ = 0;
};

}  // namespace

bool is_weighed_by_calls(const Model& model) {
  return model.contents().clock.timing == trace::Timing::kNone;
}

void walk_tree(const Scope& scope, const CallTree& tree, const TreeView& view,
               const std::function<void(const TreeLine&)>& use) {
  Walk(scope, tree, view).run([&](const TreeLine& line) {
    use(line);
    return true;
  });
}

double least_share_to_fit(const Scope& scope, const CallTree& tree, TreeView view, size_t lines) {
  Walk walk(scope, tree, view);
  double fitting = 0.01;
  for (const double share : {0.001, 0.0001, 0.0}) {
    view.least_share = share;
    size_t count = 0;
    walk.run([&](const TreeLine&) { return ++count <= lines; });
    if (count > lines) break;
    fitting = share;
  }
  return fitting;
}

}  // namespace sonde::analyze
