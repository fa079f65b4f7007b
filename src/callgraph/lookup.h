// Finds the nodes and sites of a static graph by the addresses that a running program has for them.
#pragma once

#include <span>
#include <string_view>
#include <utility>
#include <vector>

#include "callgraph/graph.h"

namespace sonde::callgraph {

// The graph must be indexed. Nodes and edges may be added to it later, and are not found.
class Lookup {
 public:
  using Place = std::pair<uint32_t, LinkAddress>;  // In that image.
  using Entry = std::pair<Place, uint32_t>;

  explicit Lookup(const Graph& graph);

  // These give kNone if the graph lacks it.
  [[nodiscard]] NodeId function_at(uint32_t image, LinkAddress entry) const;
  // `address` is that of the import's slot, or of the code at which a call through a pointer is
  // caught.
  [[nodiscard]] NodeId import_at(uint32_t image, LinkAddress address,
                                 std::string_view symbol) const;

  // One instruction is a site of its function, and also of the one that was inlined there.
  [[nodiscard]] std::span<const Entry> sites_ending_at(uint32_t image, LinkAddress end) const;
  [[nodiscard]] EdgeId edge_of(size_t site) const { return edge_of_site_[site]; }

  // Whether `ifunc` is one, and `callee` is among its versions.
  [[nodiscard]] bool may_choose(NodeId ifunc, NodeId callee) const;
  [[nodiscard]] bool has_indirect_call(NodeId node) const;

 private:
  const Graph& graph_;
  size_t known_nodes_;
  std::vector<Entry> by_entry_;
  std::vector<Entry> by_end_;
  std::vector<EdgeId> edge_of_site_;
};

}  // namespace sonde::callgraph
