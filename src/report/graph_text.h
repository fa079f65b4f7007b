// What the texts of `sonde graph` have in common: their words for nodes, edges and places.
#pragma once

#include <string>
#include <string_view>

#include "report/graph.h"

namespace sonde::report {

class GraphText {
 public:
  GraphText(Output& out, const GraphAnswer& answer)
      : out_(out), answer_(answer), overlay_(answer.overlay), graph_(overlay_.graph) {}

 protected:
  void say(std::string_view text);  // As a paragraph.

  // These are printable() already.
  [[nodiscard]] std::string name(callgraph::NodeId id) const;
  [[nodiscard]] std::string short_name(callgraph::NodeId id) const;
  [[nodiscard]] std::string list(const callgraph::Nodes& nodes) const;
  // Such as "a.c:12", or empty if it is unknown.
  [[nodiscard]] std::string place(callgraph::Position position) const;
  [[nodiscard]] std::string place(callgraph::NodeId id) const;
  [[nodiscard]] std::string place(const callgraph::Edge& edge) const;
  // Such as "tail" or "inlined", or empty for a plain call.
  [[nodiscard]] std::string how(const callgraph::Edge& edge) const;

  Output& out_;
  const GraphAnswer& answer_;
  const analyze::Overlay& overlay_;
  const callgraph::Graph& graph_;
};

// The answer's subgraph, without a title.
void print_graph_tree(Output& out, const GraphAnswer& answer);

}  // namespace sonde::report
