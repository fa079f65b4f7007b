// The part of a graph that is shown: all that some functions reach, or as much as can be read.
#pragma once

#include "analyze/overlay.h"
#include "callgraph/search.h"

namespace sonde::analyze {

struct SubgraphShape {
  bool callers = false;  // Go against the edges.
  LayerSet layers = LayerSet::all();
  size_t depth = SIZE_MAX;
  size_t most_edges = SIZE_MAX;  // With a limit, what ran comes first, and then the user's code.
  bool follow_possible = false;  // Go on from possible targets too.
};

struct Subgraph {
  callgraph::Nodes roots;
  callgraph::Nodes nodes;                   // With the roots.
  callgraph::Edges edges;                   // The more important first.
  std::vector<callgraph::EdgeId> found_by;  // For each node of the graph.
  size_t nodes_left_out = 0;
  size_t edges_left_out = 0;
  std::vector<uint32_t> hidden;  // For each node, how many of its edges were left out.
};

// The functions of that name: the user's if there are any. Throws if there is none.
callgraph::Nodes find_functions(const callgraph::Graph& graph, const std::string& name);
// Everything of that name, in any layer.
callgraph::Nodes find_namesakes(const callgraph::Graph& graph, const std::string& name);
// `main`, or else the exported or other functions that nothing calls.
callgraph::Nodes find_starts(const Overlay& overlay);
callgraph::Nodes own_functions(const callgraph::Graph& graph);

Subgraph subgraph_around(const Overlay& overlay, const callgraph::Nodes& roots,
                         const SubgraphShape& shape);
// The first `most` of some edges.
Subgraph subgraph_of(const Overlay& overlay, const callgraph::Edges& edges, size_t most);

}  // namespace sonde::analyze
