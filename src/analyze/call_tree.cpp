// A run can have more paths than memory holds. To keep the first would lose its later phases, and
// to drop light paths on the way would leave wrong numbers on those that come back. So a tree that
// overflows is made again in two passes: one samples the stack to choose the paths, and one counts.
#include "analyze/call_tree.h"

#include <algorithm>
#include <random>

#include "analyze/tree_builder.h"

namespace sonde::analyze {
namespace {

constexpr auto kShape = calls::Sums::Shape::kTree;

class FirstTry : public TreeBuilder {
 public:
  FirstTry(const Scope& scope, TreeBounds bounds)
      : TreeBuilder(scope, bounds), is_last_group_(scope.filter().split == Split::kNone) {}

  [[nodiscard]] bool satisfied() const { return is_last_group_ && !has_all_paths(); }

 private:
  bool is_last_group_;
};

// Gives the builder the stacks at random points, half of them spread over the time and half over
// the calls, which may have no time.
class PathSampler : public calls::Visitor {
 public:
  struct Data {
    uint32_t depth;
  };

  PathSampler(const Scope& scope, size_t room, TreeBuilder& builder)
      : room_(room), builder_(builder) {
    uint64_t ticks = 0;
    uint64_t events = 0;
    for (const trace::ThreadEvents* thread : scope.threads()) {
      for (const trace::EventChunk& chunk : calls::chunks_until(*thread, scope.window())) {
        if (chunk.last < scope.window().begin) continue;
        ticks += chunk.last - chunk.start;
        events += chunk.count;
      }
    }
    const size_t points = room / (2 * kMostNewPaths) + 1;
    time_.step = ticks / points + 1;
    calls_.step = events / 2 / points + 1;
  }

  void begin_thread(const trace::Thread& thread) { builder_.begin_thread(thread); }

  void enter(Data& call, const Data& parent, const calls::Entry& entry) {
    call.depth = parent.depth + 1;
    if (call.depth == stack_.size()) stack_.emplace_back();
    stack_[call.depth] = {entry.time, entry.site};
    kept_ = std::min(kept_, parent.depth);
  }

  void leave(const Data& call, const Data& /*parent*/, const calls::Exit& exit) {
    if (passes_point(time_, exit.self_ticks) || passes_point(calls_, 1)) keep(call.depth);
  }

 private:
  // A deeper stack takes several points, so that a recursion leaves room for the others.
  static constexpr size_t kMostNewPaths = 64;

  struct Scale {
    uint64_t step = 1;  // Between two points, on average.
    uint64_t left = 0;
  };
  struct Frame {
    Ticks start;
    SiteId site = 0;
    NodeId node = kRootNode;  // Only up to `kept_`.
  };

  bool passes_point(Scale& scale, uint64_t amount) {
    if (amount < scale.left) [[likely]] {
      scale.left -= amount;
      return false;
    }
    scale.left = std::uniform_int_distribution<uint64_t>(1, 2 * scale.step)(random_);
    return true;
  }

  [[gnu::noinline]] void keep(uint32_t depth) {
    const size_t most = std::min(builder_.size() + kMostNewPaths, room_);
    for (; kept_ < depth && builder_.size() < most; ++kept_) {
      Frame& frame = stack_[kept_ + 1];
      frame.node = builder_.node_of(stack_[kept_].node, frame.site, frame.start);
    }
  }

  size_t room_;
  TreeBuilder& builder_;
  std::vector<Frame> stack_ = {{}};
  uint32_t kept_ = 0;  // The depth to which the stack has nodes.
  Scale time_;
  Scale calls_;
  std::minstd_rand random_;  // NOLINT(cert-msc*): the same trace must give the same tree.
};

// The calls of a loose node can lie inside each other, and its total counts each moment once.
class SecondTry : public TreeBuilder {
 public:
  SecondTry(const Scope& scope, TreeBounds bounds)
      : TreeBuilder(scope, bounds),
        callees_(scope.model().callee_of_site()),
        open_(scope.model().callees().size()) {}

  void enter(Data& call, const Data& parent, const calls::Entry& entry) {
    ++open_[callees_[entry.site]];
    TreeBuilder::enter(call, parent, entry);
  }

  void leave(const Data& call, const Data& parent, calls::Exit exit) {
    if (--open_[callees_[exit.site]] > 0 && is_loose(call.node)) exit.ticks = 0;
    TreeBuilder::leave(call, parent, exit);
  }

 private:
  const std::vector<CalleeId>& callees_;  // By site.
  std::vector<uint32_t> open_;
};

CallTree tree_of_heavy_paths(const Scope& group, TreeBounds bounds) {
  SecondTry builder(group, bounds);
  PathSampler sampler(group, bounds.most_paths, builder);
  group.sum_groups(
      sampler, [](const calls::Threads&, const calls::ThreadTimes&) {}, kShape);
  calls::ThreadTimes times;
  group.sum_groups(
      builder, [&](const calls::Threads&, const calls::ThreadTimes& all) { times = all; }, kShape);
  CallTree tree = builder.take_tree();
  tree.times = times;
  return tree;
}

}  // namespace

void make_call_trees(const Scope& scope, const std::function<void(CallTree&)>& use,
                     TreeBounds bounds) {
  FirstTry builder(scope, bounds);
  bool any = false;
  const auto after = [&](const calls::Threads& group, const calls::ThreadTimes& times) {
    CallTree tree = builder.take_tree();
    tree.times = times;
    if (!tree.has_all_paths()) {
      tree = {};  // Its memory goes first.
      tree = tree_of_heavy_paths(scope.with_threads(group), bounds);
    }
    tree.threads = group;
    const auto is_target = [&](const TreeNode& node) { return scope.is_target(node.callee); };
    if (scope.has_function() && std::ranges::none_of(tree.nodes, is_target)) return;
    any = true;
    use(tree);
  };
  scope.sum_groups(builder, after, kShape);
  if (!any && scope.has_function()) scope.fail_not_called();
}

}  // namespace sonde::analyze
