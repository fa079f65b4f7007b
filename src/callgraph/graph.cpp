#include "callgraph/graph.h"

#include <numeric>

namespace sonde::callgraph {

void Graph::Adjacency::build(const Graph& graph, NodeId Edge::*end) {
  starts.assign(graph.nodes.size() + 1, 0);
  for (const Edge& edge : graph.edges) ++starts[edge.*end];
  std::partial_sum(starts.begin(), starts.end(), starts.begin());
  edges.resize(graph.edges.size());
  for (auto id = static_cast<EdgeId>(edges.size()); id-- > 0;) {
    edges[--starts[graph.edges[id].*end]] = id;
  }
}

void Graph::index() {
  out_.build(*this, &Edge::caller);
  in_.build(*this, &Edge::callee);
}

}  // namespace sonde::callgraph
