// Every entry looks up its node by parent and callee. That is most of what `tree` costs, and is why
// the table is open-addressed and its own: a hit is one multiplication and one cache line.
#pragma once

#include <numeric>

#include "analyze/call_tree.h"

namespace sonde::analyze {

class TreeBuilder : public calls::Visitor {
 public:
  struct Data {
    NodeId node;
  };

  // By sites, a node's callee is its site plus one, and OpenMP's workers stay apart.
  enum class By : uint8_t { kCallees, kSites };

  // Paths beyond `room` nodes are left out: their time is in their parents' totals, but in no
  // node's self time. Without a room, too many paths are an error.
  explicit TreeBuilder(const Model& model, size_t room = SIZE_MAX, By by = By::kCallees)
      : regions_(by == By::kSites ? nullptr : &model.regions()),
        callee_of_site_(model.callee_of_site()),
        room_(room) {
    if (by == By::kSites) std::iota(callee_of_site_.begin(), callee_of_site_.end(), 1);
    start_afresh();
  }

  void begin_thread(const trace::Thread& thread) {
    thread_ = &thread;
    thread_id_ = thread.id;
  }

  void enter(Data& call, const Data& parent, const calls::Entry& entry) {
    const CalleeId callee = callee_of_site_[entry.site];
    const NodeId above = parent.node == kRootNode ? origin_of(callee, entry.time) : parent.node;
    const Slot& first = slots_[first_slot(above, callee)];
    const bool hit = first.parent == above && first.callee == callee;
    call.node = __builtin_expect(hit, true) ? first.node : find_or_add(above, callee);
    Weight& weight = nodes_[call.node].weight;
    weight.calls += entry.calls();
    weight.add_thread(thread_id_);
  }

  void leave(const Data& call, const Data& parent, const calls::Exit& exit) {
    Weight& weight = nodes_[call.node].weight;
    weight.total += exit.ticks;
    weight.self += exit.self_ticks;
    weight.untimed_calls += exit.untimed_calls();
    if (parent.node != kRootNode) return;
    for (NodeId id = nodes_[call.node].parent; id != kRootNode; id = nodes_[id].parent) {
      nodes_[id].weight += {.total = exit.ticks, .thread = thread_id_};
    }
  }

  [[nodiscard]] bool left_out_paths() const { return nodes_.size() > room_; }

  std::vector<TreeNode> take_nodes() {
    if (left_out_paths()) nodes_.pop_back();
    std::vector<TreeNode> nodes = std::move(nodes_);
    start_afresh();
    return nodes;
  }

 private:
  static constexpr size_t kMostNodes = size_t{1} << 24;  // About 1 GB.

  struct Slot {
    NodeId parent = kRootNode;
    CalleeId callee = kNoCallee;  // Marks it as free.
    NodeId node = kRootNode;
  };

  // What a call at the bottom of its stack belongs under.
  [[gnu::noinline]] NodeId origin_of(CalleeId callee, Ticks time) {
    const Fork* fork = regions_ == nullptr ? nullptr : regions_->fork_of(callee, *thread_, time);
    if (fork == nullptr) return kRootNode;
    NodeId node = kRootNode;
    for (const CalleeId id : regions_->path_of(*fork)) node = find_or_add(node, id);
    return node;
  }

  void start_afresh() {
    nodes_.assign(1, {});
    rebuild(8);
  }

  [[nodiscard]] size_t first_slot(NodeId parent, CalleeId callee) const {
    return (parent * 0x9e37'79b1U + callee * 0x85eb'ca6bU) >> shift_;
  }

  Slot& slot_for(NodeId parent, CalleeId callee) {
    for (size_t index = first_slot(parent, callee);; index = (index + 1) & (slots_.size() - 1)) {
      Slot& slot = slots_[index];
      if (slot.callee == kNoCallee || (slot.parent == parent && slot.callee == callee)) return slot;
    }
  }

  void rebuild(unsigned bits) {
    shift_ = static_cast<uint16_t>(32 - bits);
    slots_ = std::vector<Slot>();
    slots_.resize(size_t{1} << bits);
    for (NodeId id = 1; id < nodes_.size(); ++id) {
      const TreeNode& node = nodes_[id];
      slot_for(node.parent, node.callee) = {node.parent, node.callee, id};
    }
  }

  [[gnu::noinline]] NodeId find_or_add(NodeId parent, CalleeId callee) {
    Slot& slot = slot_for(parent, callee);
    if (slot.callee != kNoCallee) {
      // Move it to the front of its run: what was called just now is likely to be called again.
      Slot& first = slots_[first_slot(parent, callee)];
      std::swap(first, slot);
      return first.node;
    }
    if (nodes_.size() >= room_) {
      nodes_.resize(room_ + 1);  // One more stands for all the rest.
      return static_cast<NodeId>(room_);
    }
    if (nodes_.size() == kMostNodes) {
      fail(
          "the trace has more than {} distinct call paths, which is the most that a tree holds.\n"
          "Narrow it with --thread, --from and --to, or use `sonde report`, which has no limit",
          kMostNodes);
    }
    const auto id = static_cast<NodeId>(nodes_.size());
    slot = {parent, callee, id};
    nodes_.push_back({parent, callee});
    if (nodes_.size() * 2 > slots_.size()) rebuild(33 - shift_);
    return id;
  }

  const Regions* regions_;
  std::vector<CalleeId> callee_of_site_;
  size_t room_;
  const trace::Thread* thread_ = nullptr;
  trace::ThreadId thread_id_ = 0;
  std::vector<TreeNode> nodes_;
  std::vector<Slot> slots_;
  uint16_t shift_ = 0;
};

}  // namespace sonde::analyze
