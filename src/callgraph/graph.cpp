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

NodeId Graph::add(Node node) {
  nodes.push_back(std::move(node));
  return static_cast<NodeId>(nodes.size() - 1);
}

uint32_t Graph::add_text(const std::string& text) {
  const auto [known, is_new] = text_numbers_.try_emplace(text, texts.size());
  if (is_new) texts.push_back(text);
  return known->second;
}

void Graph::index() {
  out_.build(*this, &Edge::caller);
  in_.build(*this, &Edge::callee);
}

}  // namespace sonde::callgraph
