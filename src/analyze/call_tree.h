// The calling-context tree: a node for each distinct path of calls. Times are in ticks.
#pragma once

#include <functional>
#include <vector>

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

using NodeId = uint32_t;
inline constexpr NodeId kRootNode = 0;  // It is no call. Its children are the bottoms of stacks.

struct TreeNode {
  NodeId parent = kRootNode;  // Always an earlier one.
  CalleeId callee = kNoCallee;
  Weight weight;
};

// Of one group of threads, with all layers and functions whatever the filters say. An OpenMP
// worker's share of a region is below the path that started it, and is in the totals along that
// path.
struct CallTree {
  calls::Threads threads;
  calls::ThreadTimes times;
  std::vector<TreeNode> nodes;
};

// Hands over one tree for each group. With a function, only for those groups in which it ran.
void make_call_trees(const Scope& scope, const std::function<void(const CallTree&)>& use);

}  // namespace sonde::analyze
