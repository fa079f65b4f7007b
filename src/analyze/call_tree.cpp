#include "analyze/call_tree.h"

#include <algorithm>

#include "analyze/tree_builder.h"

namespace sonde::analyze {

void make_call_trees(const Scope& scope, const std::function<void(const CallTree&)>& use) {
  TreeBuilder builder(scope.model());
  bool any = false;
  const auto after = [&](const calls::Threads& group, const calls::ThreadTimes& times) {
    const CallTree tree{group, times, builder.take_nodes()};
    const auto is_target = [&](const TreeNode& node) { return scope.is_target(node.callee); };
    if (scope.has_function() && std::ranges::none_of(tree.nodes, is_target)) return;
    any = true;
    use(tree);
  };
  scope.sum_groups(builder, after, calls::Sums::Shape::kTree);
  if (!any && scope.has_function()) scope.fail_not_called();
}

}  // namespace sonde::analyze
