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
  std::vector<Member> members;
};

class Walk {
 public:
  Walk(const Scope& scope, const CallTree& tree, const TreeView& view)
      : scope_(scope), nodes_(tree.nodes), view_(view), links_(nodes_.size()) {
    for (auto id = static_cast<NodeId>(nodes_.size() - 1); id != kRootNode; --id) {
      links_[id].next_sibling = std::exchange(links_[nodes_[id].parent].first_child, id);
    }
    if (view.callers) find_ways_up();
  }

  // Until `use` returns false.
  void run(const std::function<bool(const TreeLine&)>& use) {
    pending_.clear();
    whole_ = 0;
    std::vector<Member> roots;
    if (view_.callers) {
      for (NodeId id = 1; id < nodes_.size(); ++id) {
        if (is_root(id)) roots.push_back({id, id});
      }
    } else {
      add_nearest_below(kRootNode, roots, [&](NodeId id) { return is_root(id); });
    }
    for (const Member& root : roots) whole_ += static_cast<double>(measure(weight_of(root)));
    if (view_.gathers_loose_events && !view_.callers && !scope_.has_function()) gather_loose(roots);
    push_branches(std::move(roots), 0);

    while (!pending_.empty()) {
      const Branch branch = std::move(pending_.back());
      pending_.pop_back();
      if (!use(branch.line)) return;
      std::vector<Member> next;
      for (const Member& member : branch.members) {
        if (branch.line.gathers) {
          next.push_back(member);
        } else if (!view_.callers) {
          add_nearest_below(member.at, next, [&](NodeId id) { return shows(id); });
        } else if (const NodeId caller = caller_of(member); caller != kRootNode) {
          next.push_back({caller, member.origin});
        }
      }
      push_branches(std::move(next), branch.line.depth + 1);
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

  [[nodiscard]] bool shows(NodeId id) const { return scope_.shows(nodes_[id].callee); }
  [[nodiscard]] bool is_root(NodeId id) const {
    return scope_.has_function() ? scope_.is_target(nodes_[id].callee) : shows(id);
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

  void add_nearest_below(NodeId top, std::vector<Member>& members, auto wanted) const {
    const auto enter = [&](NodeId id) {
      if (!wanted(id)) return true;
      members.push_back({id, id});
      return false;
    };
    descend(top, enter, [](NodeId) {});
  }

  void gather_loose(std::vector<Member>& roots) {
    const auto loose = std::partition(roots.begin(), roots.end(), [&](const Member& root) {
      const TreeNode& node = nodes_[root.at];
      return node.parent != kRootNode || scope_.model().callee(node.callee).layer < Layer::kSyscall;
    });
    if (loose == roots.end() || loose == roots.begin()) return;
    Branch branch{{.gathers = true}, {loose, roots.end()}};
    for (const Member& member : std::span(loose, roots.end()))
      branch.line.weight += weight_of(member);
    branch.line.weight.self = 0;
    branch.line.share = share_of(branch.line.weight);
    roots.erase(loose, roots.end());
    pending_.push_back(std::move(branch));
  }

  void find_ways_up() {
    ways_up_.resize(nodes_.size());
    std::unordered_map<CalleeId, NodeId> on_path;
    const auto enter = [&](NodeId id) {
      const NodeId parent = nodes_[id].parent;
      ways_up_[id] = {parent == kRootNode || shows(parent) ? parent : ways_up_[parent].shown_parent,
                      on_path.try_emplace(nodes_[id].callee, id).first->second};
      return true;
    };
    descend(kRootNode, enter, [&](NodeId id) {
      if (ways_up_[id].outermost == id) on_path.erase(nodes_[id].callee);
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
    if (view_.callers && ways_up_[member.origin].outermost != member.origin) weight.total = 0;
    return weight;
  }

  // When every function is a root, only self times add up to the whole.
  [[nodiscard]] uint64_t measure(const Weight& weight) const {
    return view_.callers && !scope_.has_function() ? weight.self : weight.total;
  }

  [[nodiscard]] double share_of(const Weight& weight) const {
    return whole_ > 0 ? static_cast<double>(measure(weight)) / whole_ : 0;
  }

  [[nodiscard]] bool keeps(const TreeLine& line) const {
    // What has no time, or none that is known, cannot be judged by it.
    const bool timeless = whole_ == 0 || scope_.model().callee(line.callee).instant ||
                          (line.weight.untimed_calls > 0 && !view_.callers);
    return line.depth < view_.most_depth && (line.share >= view_.least_share || timeless);
  }

  void push_branches(std::vector<Member> members, size_t depth) {
    const auto callee_of = [&](const Member& member) { return nodes_[member.at].callee; };
    std::ranges::sort(members, {}, callee_of);
    std::vector<Branch> branches;
    TreeLine rest{.depth = depth};
    for (auto begin = members.begin(), end = begin; begin != members.end(); begin = end) {
      TreeLine line{.depth = depth, .callee = callee_of(*begin)};
      for (; end != members.end() && callee_of(*end) == line.callee; ++end) {
        line.weight += weight_of(*end);
      }
      line.share = share_of(line.weight);
      if (keeps(line)) {
        branches.push_back({line, {begin, end}});
      } else {
        ++rest.left_out;
        rest.weight += line.weight;
        rest.share += line.share;
      }
    }
    // The last one pushed is walked first.
    if (rest.left_out > 0) pending_.push_back({rest});
    std::ranges::sort(branches, {}, [&](const Branch& branch) {
      return std::tuple(measure(branch.line.weight), branch.line.weight.calls, ~branch.line.callee);
    });
    std::ranges::move(branches, std::back_inserter(pending_));
  }

  const Scope& scope_;
  const std::vector<TreeNode>& nodes_;
  const TreeView& view_;
  std::vector<Links> links_;
  std::vector<WayUp> ways_up_;
  std::vector<Branch> pending_;
  double whole_ = 0;
};

}  // namespace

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
