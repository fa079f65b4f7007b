// Ways through a graph. Each takes time in proportion to the graph, whatever its cycles.
#pragma once

#include <functional>
#include <vector>

#include "callgraph/graph.h"

namespace sonde::callgraph {

using EdgeFilter = std::function<bool(const Edge&)>;
using Nodes = std::vector<NodeId>;
using Edges = std::vector<EdgeId>;

// For each node, the fewest edges from `starts` to it, or against their direction; else kNone.
std::vector<uint32_t> distances(const Graph& graph, const Nodes& starts, bool backwards,
                                const EdgeFilter& allowed);

struct FoundPaths {
  std::vector<Edges> paths;  // Shortest first. None passes a node twice, or goes on past a goal.
  bool more = false;         // There are, or may be, others.
};

FoundPaths shortest_paths(const Graph& graph, const Nodes& starts, const Nodes& goals, size_t most,
                          const EdgeFilter& allowed);

// The sets of functions that can all reach each other, among those that `starts` reach. Largest
// first.
std::vector<Nodes> find_cycles(const Graph& graph, const Nodes& starts, const EdgeFilter& allowed);

}  // namespace sonde::callgraph
