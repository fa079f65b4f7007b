#include "callgraph/lookup.h"

#include <algorithm>

namespace sonde::callgraph {
namespace {

std::span<const Lookup::Entry> at(const std::vector<Lookup::Entry>& sorted, Lookup::Place place) {
  const auto key = &Lookup::Entry::first;
  return {std::ranges::lower_bound(sorted, place, {}, key),
          std::ranges::upper_bound(sorted, place, {}, key)};
}

}  // namespace

Lookup::Lookup(const Graph& graph)
    : graph_(graph), known_nodes_(graph.nodes.size()), edge_of_site_(graph.sites.size()) {
  for (NodeId id = 0; id < graph.nodes.size(); ++id) {
    const Node& node = graph.nodes[id];
    if (node.role == Role::kFunction) by_entry_.push_back({{node.image, node.address}, id});
  }
  for (EdgeId id = 0; id < graph.edges.size(); ++id) {
    const Edge& edge = graph.edges[id];
    for (uint32_t i = edge.first_site; i < edge.first_site + edge.site_count; ++i) {
      const Site& site = graph.sites[i];
      edge_of_site_[i] = id;
      if (site.size == 0) continue;
      by_end_.push_back({{graph.nodes[site.holder].image, site.address + site.size}, i});
    }
  }
  std::ranges::sort(by_entry_);
  std::ranges::sort(by_end_);
}

NodeId Lookup::function_at(uint32_t image, LinkAddress entry) const {
  const std::span<const Entry> found = at(by_entry_, {image, entry});
  return found.empty() ? kNone : found.front().second;
}

NodeId Lookup::import_at(uint32_t image, LinkAddress address, std::string_view symbol) const {
  const Image& user = *graph_.images[image];
  const auto fixup =
      std::ranges::lower_bound(user.linkage.fixups, address, {}, &binary::Fixup::place);
  if (fixup != user.linkage.fixups.end() && fixup->place == address)
    return user.bound[fixup->symbol];
  // A call through a pointer is caught in the library, perhaps in one version of an ifunc.
  LinkAddress entry;
  for (const binary::DynamicSymbol& each : user.linkage.symbols) {
    if (each.name == symbol && (entry == LinkAddress() || each.address == address))
      entry = each.address;
  }
  return function_at(image, entry);
}

std::span<const Lookup::Entry> Lookup::sites_ending_at(uint32_t image, LinkAddress end) const {
  return at(by_end_, {image, end});
}

bool Lookup::may_choose(NodeId ifunc, NodeId callee) const {
  if (ifunc >= known_nodes_ || graph_.calls_of(ifunc).empty()) return false;
  const NodeId choice = graph_.edges[graph_.calls_of(ifunc).front()].callee;
  return graph_.nodes[choice].role == Role::kIfuncChoice &&
         std::ranges::any_of(graph_.calls_of(choice),
                             [&](EdgeId id) { return graph_.edges[id].callee == callee; });
}

bool Lookup::has_indirect_call(NodeId node) const {
  return std::ranges::any_of(graph_.calls_of(node),
                             [&](EdgeId id) { return graph_.edges[id].kind == Kind::kIndirect; });
}

}  // namespace sonde::callgraph
