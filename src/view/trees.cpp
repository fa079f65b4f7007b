#include "view/trees.h"

#include <algorithm>

#include "analyze/tree_walk.h"
#include "base/nanoseconds.h"
#include "report/diff.h"
#include "view/spans.h"

namespace sonde::view {
namespace {

using analyze::kNew;
using analyze::kOld;
using analyze::NodeId;

constexpr size_t kMostNodes = 80'000;

// Upside down, a tree has many times more lines than it has nodes.
double first_share_to_try(size_t nodes, bool callers) {
  if (nodes <= (callers ? kMostNodes / 16 : kMostNodes)) return 0;
  return callers && nodes > kMostNodes ? 1e-4 : 1e-5;
}

Packer pack_tree(const analyze::Scope& scope, const analyze::CallTree& tree, bool callers) {
  const analyze::Model& model = scope.model();
  analyze::TreeView view{callers, first_share_to_try(tree.nodes.size(), callers), kMostDepth};
  for (;; view.least_share = std::max(view.least_share * 4, 1e-5)) {
    Packer out;
    size_t lines = 0;
    analyze::walk_tree(scope, tree, view, [&](const analyze::TreeLine& line) {
      if (++lines > kMostNodes) return;
      const analyze::Weight& weight = line.weight;
      out.numbers(line.depth, line.callee, line.left_out > 0 ? line.left_out : weight.calls,
                  model.to_ns(weight.total), model.to_ns(weight.self));
    });
    if (lines <= kMostNodes || view.least_share > 1) return out;
  }
}

Packer pack_joint_tree(const analyze::Diff& diff, LayerSet layers) {
  const auto weight_of = [](const analyze::JointNode& node) {
    return std::max(node.net[kOld], node.net[kNew]);
  };
  std::vector<double> weights;
  for (const analyze::JointNode& node : diff.nodes) {
    if (node.chosen) weights.push_back(weight_of(node));
  }
  double too_light = -1;
  if (weights.size() > kMostNodes) {
    std::nth_element(weights.begin(), weights.begin() + kMostNodes, weights.end(), std::greater());
    too_light = weights[kMostNodes];
  }
  Packer out;
  std::vector<uint32_t> places(diff.nodes.size());  // Of each node, or else its nearest ancestor.
  uint32_t count = 0;
  for (NodeId id = 1; id < diff.nodes.size(); ++id) {
    const analyze::JointNode& node = diff.nodes[id];
    places[id] = places[node.parent];
    if (!node.chosen || weight_of(node) <= too_light ||
        !layers.has(diff.callee(node.match).layer)) {
      continue;
    }
    out.numbers(std::exchange(places[id], ++count), node.match, node.calls_changed);
    for (const analyze::Side side : analyze::kSides) {
      out.numbers(node.calls[side], rounded(node.net[side]));
    }
  }
  return out;
}

}  // namespace

Packer pack_trees(const analyze::Scope& scope, const analyze::CallTree& tree) {
  Packer out;
  out.part(pack_tree(scope, tree, false));
  out.part(pack_tree(scope, tree, true));
  return out;
}

Packer pack_diff(const analyze::Diff& diff, LayerSet layers) {
  Packer out;
  out.list(diff.matches, [&](const analyze::Match& match) {
    out.text(match.callee.label());
    out.number(static_cast<uint64_t>(match.callee.layer));
    out.list(match.members[kNew], [&](analyze::CalleeId id) { out.number(id); });
  });
  out.list(diff.rows, [&](const analyze::DiffRow& row) {
    out.number(row.match);
    out.text(report::diff_status(row));
    out.text(row.unknown);
    out.numbers(row.calls_changed, rounded(row.effect), rounded(-row.effect));
    for (const analyze::Figures& figures : row.figures) {
      out.numbers(figures.calls, figures.total, figures.self);
    }
  });
  out.part(pack_joint_tree(diff, layers));
  return out;
}

}  // namespace sonde::view
