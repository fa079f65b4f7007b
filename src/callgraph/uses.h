// The sites of edges, before those between the same two nodes are gathered.
#pragma once

#include <algorithm>
#include <tuple>
#include <vector>

#include "callgraph/graph.h"

namespace sonde::callgraph {

// A callee, as one module knows it.
struct Bound {
  NodeId node = kNone;
  uint32_t alias = 0;  // As in Edge.
};

struct Use {
  Bound callee;
  Kind kind = Kind::kDirect;
  Origin origin = Origin::kCode;
  NodeId caller = 0;
  Site site;

  [[nodiscard]] auto edge() const {
    return std::tuple(caller, callee.node, origin, kind, callee.alias);
  }
};

// Moves them into the graph. They must be all that their callers have.
inline void flush_edges(std::vector<Use>& uses, Graph& graph) {
  std::ranges::sort(uses, {},
                    [](const Use& use) { return std::pair(use.edge(), use.site.address); });
  for (const Use* last = nullptr; const Use& use : uses) {
    if (last == nullptr || last->edge() != use.edge()) {
      graph.edges.push_back({use.caller, use.callee.node, static_cast<uint32_t>(graph.sites.size()),
                             0, use.callee.alias, use.kind, use.origin});
    }
    ++graph.edges.back().site_count;
    graph.sites.push_back(use.site);
    last = &use;
  }
  uses.clear();
}

}  // namespace sonde::callgraph
