#include "callgraph/source.h"

#include <algorithm>
#include <map>

#include "symbols/inline_copies.h"
#include "symbols/line_index.h"

namespace sonde::callgraph {
namespace {

Position position(Graph& graph, const std::optional<symbols::SourcePosition>& source) {
  return source ? Position{graph.add_text(source->file), source->line} : Position();
}

void add_lines(Graph& graph, const ImageNodes& own, Dwarf* dwarf, std::vector<Use>& uses) {
  symbols::LineIndex lines(dwarf);
  for (Node& node : std::span(graph.nodes).subspan(own.first, own.count)) {
    node.source = position(graph, lines.of_function(node.address));
  }
  for (Use& use : uses) use.site.source = position(graph, lines.of_instruction(use.site.address));
}

void add_copies(Graph& graph, const ImageNodes& own, const symbols::InlineCopies& inlined,
                std::vector<Use>& uses) {
  std::map<LinkAddress, NodeId> by_entry;
  for (NodeId id = own.first; id < own.first + own.count; ++id)
    by_entry[graph.nodes[id].address] = id;
  const auto node_at = [&](LinkAddress address) {
    const binary::Function* function = graph.images[own.image]->functions.function_at(address);
    const auto found = function != nullptr ? by_entry.find(function->range.begin) : by_entry.end();
    return found != by_entry.end() ? found->second : kNone;
  };
  std::vector<NodeId> nodes;
  for (const symbols::InlineCopies::Function& function : inlined.functions) {
    NodeId node = function.entry ? node_at(*function.entry) : kNone;
    // A part that was split off it has only some of its calls.
    if (node != kNone && graph.nodes[node].name.find(".part.") != std::string::npos) node = kNone;
    nodes.push_back(node != kNone ? node
                                  : graph.add({.name = function.name,
                                               .role = Role::kInlined,
                                               .layer = own.layer,
                                               .image = own.image,
                                               .source = position(graph, function.declared)}));
  }

  const auto address_of = [](const Use& use) { return use.site.address; };
  std::ranges::stable_sort(uses, {}, address_of);
  const auto real = static_cast<ptrdiff_t>(uses.size());
  const auto first = static_cast<uint32_t>(graph.outer_copies.size());
  for (const symbols::InlineCopies::Copy& copy : inlined.copies) {
    const auto number = static_cast<uint32_t>(graph.outer_copies.size());
    graph.outer_copies.push_back(copy.outer ? first + *copy.outer : kNone);
    const NodeId holder = node_at(copy.holder);
    if (holder == kNone) continue;
    uses.push_back({{nodes[copy.function]},
                    Kind::kDirect,
                    Origin::kCopy,
                    copy.outer ? nodes[inlined.copies[*copy.outer].function] : holder,
                    {copy.ranges.front().begin, position(graph, copy.call), holder, number}});
    for (const LinkRange range : copy.ranges) {
      const auto end = uses.begin() + real;
      for (auto use = std::ranges::lower_bound(uses.begin(), end, range.begin, {}, address_of);
           use != end && use->site.address < range.end; ++use) {
        use->site.copy = number;
      }
    }
  }
  for (ptrdiff_t i = 0; i < real; ++i) {
    Use use = uses[i];
    if (use.site.copy == kNone) continue;
    use.origin = Origin::kFromCopy;
    use.caller = nodes[inlined.copies[use.site.copy - first].function];
    uses.push_back(use);
  }
}

}  // namespace

void add_source(Graph& graph, const ImageNodes& own, Dwarf* dwarf, std::vector<Use>& uses) {
  add_lines(graph, own, dwarf, uses);
  add_copies(graph, own, symbols::read_inline_copies(dwarf), uses);
}

}  // namespace sonde::callgraph
