// The sums of every path of sites. To build them costs less than any one of the profilers, and a
// visitor that only adds up can then hear the paths in place of the calls, as from a reduced trace.
#pragma once

#include "analyze/tree_builder.h"

namespace sonde::analyze {

// `nodes` are from a TreeBuilder by sites. As with calls::Sums, no call is whole.
template <typename V>
void play_site_tree(const std::vector<TreeNode>& nodes, V& visitor) {
  std::vector<NodeId> first_child(nodes.size(), kRootNode);
  std::vector<NodeId> sibling(nodes.size(), kRootNode);
  for (auto id = static_cast<NodeId>(nodes.size() - 1); id != kRootNode; --id) {
    sibling[id] = std::exchange(first_child[nodes[id].parent], id);
  }
  static const trace::Thread all_threads;
  visitor.begin_thread(all_threads);
  std::vector<typename V::Data> stack(1);
  for (NodeId id = first_child[kRootNode]; id != kRootNode;) {
    const uint64_t calls = nodes[id].weight.calls;
    stack.emplace_back();
    visitor.enter(stack.back(), stack[stack.size() - 2],
                  calls::Entry{nodes[id].callee - 1, {}, calls > 0, calls});
    NodeId next = first_child[id];
    for (; next == kRootNode && id != kRootNode; id = nodes[id].parent) {
      const Weight& weight = nodes[id].weight;
      visitor.leave(stack.back(), stack[stack.size() - 2],
                    calls::Exit{.site = nodes[id].callee - 1,
                                .ending = calls::Ending::kSummed,
                                .ticks = weight.total,
                                .self_ticks = weight.self,
                                .summed = std::max<uint64_t>(weight.calls, 1),
                                .untimed_calls = weight.untimed_calls});
      stack.pop_back();
      next = sibling[id];
    }
    id = next;
  }
}

}  // namespace sonde::analyze
