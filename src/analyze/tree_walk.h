// A call tree as the filters shape it, from the callers down or from the callees up.
#pragma once

#include <functional>

#include "analyze/call_tree.h"

namespace sonde::analyze {

struct TreeView {
  // Roots are callees, and below each are its callers. Every line then has the part of its root's
  // calls and time that came along that path, and recursion is folded.
  bool callers = false;
  double least_share = 0;  // Of the roots' time together. Lighter branches are left out.
  size_t most_depth = SIZE_MAX;
  // Puts the system calls and kernel events that are in no function below one line, after the rest.
  bool gathers_loose_events = false;
};

struct TreeLine {
  size_t depth = 0;
  CalleeId callee = kNoCallee;  // kNoCallee stands for the siblings that were left out.
  size_t left_out = 0;          // How many those are.
  Weight weight;
  double share = 0;
  bool gathers = false;  // It is that line, and has no callee.
};

// If the functions have no times, a branch is as heavy as its calls and all those below it.
bool is_weighed_by_calls(const Model& model);

// The smallest of 1%, 0.1%, 0.01% and none that keeps the tree within that many lines; else 1%.
double least_share_to_fit(const Scope& scope, const CallTree& tree, TreeView view, size_t lines);

// Parents come before their children, and heavy siblings before light ones.
void walk_tree(const Scope& scope, const CallTree& tree, const TreeView& view,
               const std::function<void(const TreeLine&)>& use);

}  // namespace sonde::analyze
