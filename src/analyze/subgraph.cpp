#include "analyze/subgraph.h"

#include <algorithm>
#include <queue>

#include "symbols/name_pattern.h"

namespace sonde::analyze {
namespace {

using callgraph::Edge;
using callgraph::EdgeId;
using callgraph::Graph;
using callgraph::kNone;
using callgraph::Nodes;
using callgraph::Origin;
using callgraph::Role;
using Id = callgraph::NodeId;

Nodes nodes_where(const Graph& graph, const auto& wanted) {
  Nodes found;
  for (Id id = 0; id < graph.nodes.size(); ++id) {
    if (wanted(id)) found.push_back(id);
  }
  return found;
}

void prefer(Nodes& nodes, const auto& wanted) {
  if (std::ranges::any_of(nodes, wanted)) std::erase_if(nodes, std::not_fn(wanted));
}

class Walk {
 public:
  Walk(const Overlay& overlay, const Nodes& roots, const SubgraphShape& shape)
      : overlay_(overlay), graph_(overlay.graph), shape_(shape), has_(graph_.nodes.size()) {
    subgraph_.roots = subgraph_.nodes = roots;
    subgraph_.found_by.assign(graph_.nodes.size(), kNone);
    subgraph_.hidden.resize(graph_.nodes.size());
    for (const Id id : roots) has_[id] = true;
    opened_ = has_;
  }

  Subgraph whole() {
    std::vector<std::pair<Id, size_t>> queue;
    for (const Id id : subgraph_.roots) queue.emplace_back(id, 0);
    for (size_t i = 0; i < queue.size() && queue[i].second < shape_.depth; ++i) {
      const auto [node, depth] = queue[i];
      each_edge(node, [&, below = depth + 1](EdgeId id) {
        if (keep(id)) queue.emplace_back(far_end(id), below);
      });
    }
    return std::move(subgraph_);
  }

  Subgraph best() {
    for (const Id id : subgraph_.roots) offer_edges(id, {});
    while (!offers_.empty() && subgraph_.edges.size() < shape_.most_edges) {
      const Offer offer = offers_.top();
      offers_.pop();
      if (keep(offer.edge) && offer.depth < shape_.depth) offer_edges(far_end(offer.edge), offer);
    }
    return std::move(subgraph_);
  }

 private:
  enum Rank : uint8_t { kRan, kOwn, kInlined, kInside };
  struct Offer {
    Rank rank = kRan;
    uint64_t ns = 0;
    size_t depth = 0;
    EdgeId edge = kNone;

    bool operator<(const Offer& other) const {
      return std::tie(other.rank, ns, other.depth, other.edge) <
             std::tie(rank, other.ns, depth, edge);
    }
  };

  [[nodiscard]] Id far_end(EdgeId id) const {
    return shape_.callers ? graph_.edges[id].caller : graph_.edges[id].callee;
  }

  void each_edge(Id node, const auto& use) const {
    for (const EdgeId id : shape_.callers ? graph_.callers_of(node) : graph_.calls_of(node)) {
      const callgraph::Node& far = graph_.nodes[far_end(id)];
      if (far.is_set() || shape_.layers.has(far.layer)) use(id);
    }
  }

  // Whether its far end is to be opened now.
  bool keep(EdgeId id) {
    const Id far = far_end(id);
    subgraph_.edges.push_back(id);
    if (!has_[far]) {
      has_[far] = true;
      subgraph_.nodes.push_back(far);
    }
    if (opened_[far] || (graph_.nodes[far].is_set() && !shape_.follow_possible)) return false;
    // What ran is shown where it ran.
    if (shape_.most_edges != SIZE_MAX && !shape_.callers &&
        overlay_.edges[id].seen == Seen::kNever && overlay_.nodes[far] == Seen::kTaken) {
      return false;
    }
    opened_[far] = true;
    subgraph_.found_by[far] = id;
    return true;
  }

  void offer_edges(Id node, const Offer& above) {
    const bool at_root = above.depth == 0;
    const bool from_inlined =
        !shape_.callers && graph_.nodes[subgraph_.roots.front()].role == Role::kInlined;
    std::vector<Offer> offers;
    each_edge(node, [&](EdgeId id) {
      const Edge& edge = graph_.edges[id];
      const EdgeRun& run = overlay_.edges[id];
      // The holder of a copy shows those calls already.
      if (edge.origin == Origin::kFromCopy && !from_inlined) return;
      Offer offer{kInside, 0, above.depth + 1, id};
      if (edge.origin == Origin::kCopy && !shape_.callers) {
        offer.rank = kInlined;
      } else if (run.seen == Seen::kTaken && !graph_.is_possible(edge)) {
        offer.rank = kRan;
        offer.ns = run.timed ? run.ns : above.ns / 8;
      } else if (at_root || graph_.is_own(edge.caller) ||
                 (!overlay_.has_traces() && graph_.nodes[edge.callee].role == Role::kEvent)) {
        offer.rank = kOwn;
      } else if (overlay_.has_traces() && graph_.is_own(subgraph_.roots.front())) {
        return;  // The trace tells better what the library did.
      }
      // What it resolved to has an edge of its own.
      if (run.seen == Seen::kTaken && graph_.is_possible(edge)) return;
      offer.rank = std::max(offer.rank, above.rank);
      offers.push_back(offer);
    });
    std::sort(offers.rbegin(), offers.rend());
    offers.resize(std::min(offers.size(), at_root ? shape_.most_edges / 2 : shape_.most_edges / 4));
    for (const Offer& offer : offers) {
      // What the root itself calls is the answer's first part, whether or not it ran.
      if (at_root && subgraph_.roots.size() == 1 && offer.rank <= kOwn) {
        if (keep(offer.edge) && shape_.depth > 1) near_.push_back(offer);
      } else {
        offers_.push(offer);
      }
    }
    if (!at_root) return;
    for (const Offer& offer : std::exchange(near_, {})) offer_edges(far_end(offer.edge), offer);
  }

  const Overlay& overlay_;
  const Graph& graph_;
  const SubgraphShape& shape_;
  Subgraph subgraph_;
  std::vector<bool> has_;
  std::vector<bool> opened_;
  std::priority_queue<Offer> offers_;
  std::vector<Offer> near_;
};

}  // namespace

Nodes find_namesakes(const Graph& graph, const std::string& name) {
  const symbols::NamePattern pattern(name);
  Nodes found = nodes_where(graph, [&](Id id) {
    const callgraph::Node& node = graph.nodes[id];
    return !node.is_set() && (pattern.matches(node.name) ||
                              (node.function != nullptr && node.function->is_named(name)));
  });
  if (!found.empty()) return found;
  symbols::NearName near(name);
  for (const callgraph::Node& node : graph.nodes) near.offer(node.name);
  std::string advice;
  if (!near.best().empty()) advice = fmt::format(". Did you mean `{}`?", near.best());
  if (const callgraph::Image& image = *graph.images.front(); !image.debug->has_names()) {
    advice += fmt::format("\n{} is stripped. Give its symbols with --symbols", image.identity.path);
  }
  for (const std::string& gap : graph.gaps) advice += "\n" + gap;
  fail("no function, import or system call is named `{}`{}", name, advice);
}

Nodes find_functions(const Graph& graph, const std::string& name) {
  Nodes found = find_namesakes(graph, name);
  prefer(found, [&](Id id) { return graph.nodes[id].role != Role::kEvent; });
  prefer(found, [&](Id id) { return graph.is_own(id) || graph.nodes[id].imported; });
  return found;
}

Nodes own_functions(const Graph& graph) {
  return nodes_where(graph, [&](Id id) { return graph.is_own(id); });
}

Nodes find_starts(const Overlay& overlay) {
  const Graph& graph = overlay.graph;
  Nodes found = own_functions(graph);
  prefer(found, [&](Id id) { return graph.nodes[id].name == "main"; });
  prefer(found, [&](Id id) { return overlay.nodes[id] == Seen::kTaken; });
  prefer(found, [&](Id id) { return graph.nodes[id].layer == Layer::kUser; });
  prefer(found, [&](Id id) {
    const callgraph::Node& node = graph.nodes[id];
    return node.layer == Layer::kLibrary && node.function != nullptr && node.function->exported;
  });
  prefer(found, [&](Id id) {
    return std::ranges::none_of(
        graph.callers_of(id), [&](EdgeId edge) { return graph.is_own(graph.edges[edge].caller); });
  });
  prefer(found, [&](Id id) { return !graph.calls_of(id).empty(); });
  return found;
}

Subgraph subgraph_around(const Overlay& overlay, const Nodes& roots, const SubgraphShape& shape) {
  Subgraph whole = Walk(overlay, roots, shape).whole();
  if (shape.most_edges == SIZE_MAX) return whole;
  Subgraph part = Walk(overlay, roots, shape).best();
  const Graph& graph = overlay.graph;
  std::vector<bool> shown(graph.edges.size());
  std::vector<bool> touched(graph.nodes.size());
  for (const EdgeId id : part.edges) {
    shown[id] = true;
    touched[graph.edges[id].caller] = touched[graph.edges[id].callee] = true;
  }
  if (roots.size() > shape.most_edges / 4) {
    for (Nodes* nodes : {&part.roots, &part.nodes}) {
      std::erase_if(*nodes, [&](Id id) { return !touched[id]; });
    }
  }
  for (const EdgeId id : whole.edges) {
    const Edge& edge = graph.edges[id];
    if (shown[id] || edge.origin == Origin::kFromCopy) continue;
    ++part.edges_left_out;
    ++part.hidden[shape.callers ? edge.callee : edge.caller];
  }
  part.nodes_left_out = whole.nodes.size() - std::min(whole.nodes.size(), part.nodes.size());
  return part;
}

Subgraph subgraph_of(const Overlay& overlay, const callgraph::Edges& edges, size_t most) {
  const Graph& graph = overlay.graph;
  Subgraph subgraph;
  subgraph.hidden.resize(graph.nodes.size());
  std::vector<bool> has_edge(graph.edges.size());
  std::vector<bool> has_node(graph.nodes.size());
  for (const EdgeId id : edges) {
    if (has_edge[id]) continue;
    has_edge[id] = true;
    const bool fits = subgraph.edges.size() < most;
    fits ? subgraph.edges.push_back(id) : void(++subgraph.edges_left_out);
    for (const Id node : {graph.edges[id].caller, graph.edges[id].callee}) {
      if (has_node[node]) continue;
      has_node[node] = true;
      fits ? subgraph.nodes.push_back(node) : void(++subgraph.nodes_left_out);
    }
  }
  return subgraph;
}

}  // namespace sonde::analyze
