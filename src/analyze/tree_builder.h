// Every entry needs its node, which is most of what `tree` costs. A program mostly does what it did
// the last time that it was at the same place, so each node remembers what was called after its
// entry and after its exit, and only a wrong guess takes a search.
#pragma once

#include "analyze/call_tree.h"

namespace sonde::analyze {

class TreeBuilder : public calls::Visitor {
 public:
  struct Data {
    NodeId node;
  };

  // By sites, a node's callee is its site plus one, and OpenMP's workers stay apart.
  enum class By : uint8_t { kCallees, kSites };

  TreeBuilder(const Scope& scope, TreeBounds bounds, By by = By::kCallees);
  TreeBuilder(const TreeBuilder&) = delete;
  TreeBuilder& operator=(const TreeBuilder&) = delete;

  void begin_thread(const trace::Thread& thread) {
    thread_ = &thread;
    thread_id_ = thread.id;
  }

  void enter(Data& call, const Data& parent, const calls::Entry& entry) {
    NodeId id = *guess_;
    if (index_[id].key != callee_of_site_[entry.site] || index_[id].parent != parent.node)
        [[unlikely]] {
      id = correct_guess(parent.node, entry.site, entry.time);
    }
    call.node = id;
    guess_ = &index_[id].guesses[0];
    Weight& weight = nodes_[id].weight;
    weight.calls += entry.calls();
    if (weight.thread != thread_id_) weight.add_thread(thread_id_);
  }

  void leave(const Data& call, const Data& parent, const calls::Exit& exit) {
    guess_ = &index_[call.node].guesses[1];
    Weight& weight = nodes_[call.node].weight;
    weight.total += exit.ticks;
    weight.self += exit.self_ticks;
    weight.untimed_calls += exit.untimed_calls;
    if (parent.node == kRootNode) [[unlikely]] {
      add_to_origin(call.node, exit.ticks);
    }
  }

  // The node of a call, which is made if there is room. `parent` is that of the call below it.
  NodeId node_of(NodeId parent, SiteId site, Ticks time);
  [[nodiscard]] size_t size() const { return nodes_.size(); }
  [[nodiscard]] bool has_all_paths() const { return other_paths_ == kRootNode; }
  // Whether it stands for the calls of its function whose paths found no room.
  [[nodiscard]] bool is_loose(NodeId id) const {
    return !has_all_paths() && index_[id].parent == other_paths_;
  }

  // Leaves the tree's threads and times to the caller, and starts afresh.
  CallTree take_tree();

 private:
  NodeId correct_guess(NodeId parent, SiteId site, Ticks time);
  NodeId child_of(NodeId parent, CalleeId callee);
  NodeId add(NodeId parent, CalleeId callee);
  void add_to_origin(NodeId bottom, uint64_t ticks);

  const Scope& scope_;
  TreeBounds bounds_;
  const Regions* regions_ = nullptr;  // Null unless they matter.
  std::vector<CalleeId> callee_of_site_;
  const trace::Thread* thread_ = nullptr;
  trace::ThreadId thread_id_ = 0;
  std::vector<TreeNode> nodes_ = {{}};
  PathIndex index_;
  NodeId* guess_ = &index_[kRootNode].guesses[0];
  NodeId other_paths_ = kRootNode;
  std::vector<NodeId> loose_;  // By callee, once the room has run out.
};

}  // namespace sonde::analyze
