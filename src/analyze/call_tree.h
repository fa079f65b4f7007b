// The calling-context tree: a node for each distinct path of calls. Times are in ticks.
#pragma once

#include <functional>
#include <vector>

#include "analyze/path_index.h"
#include "analyze/scope.h"

namespace sonde::analyze {

struct Weight {
  uint64_t calls = 0;
  uint64_t total = 0;
  uint64_t self = 0;
  uint64_t untimed_calls = 0;
  uint32_t thread = kNoThread;  // The id of the only one that it is from, or kSeveralThreads.

  static constexpr uint32_t kNoThread = UINT32_MAX;
  static constexpr uint32_t kSeveralThreads = UINT32_MAX - 1;

  void add_thread(uint32_t other) {
    if (other != thread && other != kNoThread)
      thread = thread == kNoThread ? other : kSeveralThreads;
  }
  [[nodiscard]] bool is_sum() const { return thread == kSeveralThreads; }

  Weight& operator+=(const Weight& other) {
    calls += other.calls;
    total += other.total;
    self += other.self;
    untimed_calls += other.untimed_calls;
    add_thread(other.thread);
    return *this;
  }
};

struct TreeNode {
  NodeId parent = kRootNode;  // Always an earlier one.
  CalleeId callee = kNoCallee;
  Weight weight;
};

// Of one group of threads, with all layers whatever the filters say. An OpenMP worker's share of a
// region is below the path that started it, and is in the totals along that path.
struct CallTree {
  calls::Threads threads;
  calls::ThreadTimes times;
  std::vector<TreeNode> nodes;
  // If there were more paths than room, the tree has the heaviest, each with its whole weight. All
  // other calls are in this root's children, one for each function, and their time is also in the
  // totals of the paths above them. So every function's calls and times still add up.
  NodeId other_paths = kRootNode;
  bool only_below_function = false;  // As in TreeBounds.

  [[nodiscard]] bool has_all_paths() const { return other_paths == kRootNode; }
};

inline constexpr size_t kMostPaths = 4'000'000;

struct TreeBounds {
  // With a function, the paths start at its calls, and the calls outside those are roots too.
  bool only_below_function = false;
  size_t most_paths = kMostPaths;
};

// Hands over one tree for each group. With a function, only for those groups in which it ran.
void make_call_trees(const Scope& scope, const std::function<void(CallTree&)>& use,
                     TreeBounds bounds = {});

}  // namespace sonde::analyze
