#include "analyze/graph_questions.h"

#include <algorithm>
#include <map>

#include "analyze/call_tree.h"

namespace sonde::analyze {
namespace {

using callgraph::Edge;
using callgraph::EdgeId;
using callgraph::Edges;
using callgraph::Graph;
using callgraph::kNone;
using callgraph::Nodes;
using callgraph::Origin;
using callgraph::Role;
using Id = callgraph::NodeId;

std::vector<bool> as_set(const Graph& graph, const Nodes& nodes) {
  std::vector<bool> set(graph.nodes.size());
  for (const Id id : nodes) set[id] = true;
  return set;
}

struct RanPaths {
  std::map<Nodes, uint64_t> calls;
  bool all = true;
  bool lacks_paths = false;   // A reduced trace had no room for some,
  bool tree_is_full = false;  // or the tree had none.
};

// That each edge of a path ran does not mean that the path did, so this asks the call tree. A
// recursion on the way is cut out.
RanPaths paths_that_ran(const Overlay& overlay, const Nodes& starts, const Nodes& goals) {
  constexpr size_t kMostWork = 1 << 24;
  const std::vector<bool> is_start = as_set(overlay.graph, starts);
  const std::vector<bool> is_goal = as_set(overlay.graph, goals);
  RanPaths ran;
  size_t work = 0;
  for (const Overlay::Trace& trace : overlay.traces) {
    const std::optional<trace::Reduced>& reduced = trace.scope->model().contents().reduced;
    if (reduced && std::ranges::count(reduced->paths, 0U, &trace::PathTotals::context) > 0)
      ran.lacks_paths = true;
    make_call_trees(*trace.scope, [&](const CallTree& tree) {
      ran.tree_is_full = ran.tree_is_full || !tree.has_all_paths();
      const auto node_at = [&](NodeId at) { return trace.node_of_callee[tree.nodes[at].callee]; };
      std::vector<NodeId> start_above(tree.nodes.size(), kRootNode);  // With no goal between.
      for (NodeId at = 1; at < tree.nodes.size(); ++at) {
        const Id node = node_at(at);
        const NodeId start = start_above[tree.nodes[at].parent];
        if (node == kNone) continue;
        start_above[at] = is_start[node] ? at : is_goal[node] ? kRootNode : start;
        if (!is_goal[node] || start == kRootNode) continue;
        Nodes path = {node};
        for (NodeId up = at; up != start && work < kMostWork; work += path.size()) {
          up = tree.nodes[up].parent;
          path.erase(std::find(path.begin() + 1, path.end(), node_at(up)), path.end());
          path.push_back(node_at(up));
        }
        ran.all = work < kMostWork;
        if (ran.all) ran.calls[{path.rbegin(), path.rend()}] += tree.nodes[at].weight.calls;
      }
    });
  }
  return ran;
}

EdgeId edge_between(const Overlay& overlay, Id caller, Id callee) {
  for (const EdgeId id : overlay.graph.calls_of(caller)) {
    const Edge& edge = overlay.graph.edges[id];
    if (edge.callee == callee && !edge.inlined() && overlay.edges[id].seen == Seen::kTaken) {
      return id;
    }
  }
  return kNone;
}

// For one that is not among those that the call tree has.
Seen judge(const Overlay& overlay, const CallPath& path, bool tree_was_read) {
  const Graph& graph = overlay.graph;
  bool would_show = tree_was_read;
  for (const EdgeId id : path.edges) {
    const Edge& edge = graph.edges[id];
    // A call and a jump may join the same two functions.
    const bool ran = edge_between(overlay, edge.caller, edge.callee) != kNone;
    if (!ran && overlay.edges[id].seen == Seen::kNever) return Seen::kNever;
    would_show =
        would_show && ran && edge.kind != callgraph::Kind::kTail && !overlay.unwatched[edge.caller];
  }
  return would_show ? Seen::kNever : Seen::kUnknown;
}

void find_doubts(const Graph& graph, const Nodes& starts, bool wants_syscall,
                 const callgraph::EdgeFilter& allowed, Reach& reach) {
  const auto is_open_set = [&](Id id) {
    return graph.nodes[id].is_set() && graph.nodes[id].role != Role::kIfuncChoice;
  };
  const std::vector<uint32_t> distance = distances(graph, starts, false, [&](const Edge& edge) {
    return allowed(edge) && !is_open_set(edge.callee);
  });
  for (Id id = 0; id < graph.nodes.size(); ++id) {
    if (distance[id] == kNone) continue;
    const callgraph::Node& node = graph.nodes[id];
    if (node.role == Role::kMissing && !node.optional) reach.missing.push_back(id);
    if (node.hides_syscall && wants_syscall) reach.hiding_syscalls.push_back(id);
    for (const EdgeId call : graph.calls_of(id)) {
      const Edge& edge = graph.edges[call];
      if (allowed(edge) && is_open_set(edge.callee)) {
        reach.indirect_sites += std::max<uint32_t>(edge.site_count, 1);
      }
    }
  }
}

std::string file_of(const Graph& graph, Id id) {
  const callgraph::Node& node = graph.nodes[id];
  if (node.source.file != 0) return graph.texts[node.source.file];
  if (node.function != nullptr && !node.function->file.empty()) {
    return std::string(node.function->file);
  }
  return graph.images[node.image]->identity.path;
}

}  // namespace

Reach find_paths(const Overlay& overlay, const Nodes& starts, const Nodes& goals, size_t most) {
  const Graph& graph = overlay.graph;
  Reach reach;
  const RanPaths ran = paths_that_ran(overlay, starts, goals);
  std::vector<const std::pair<const Nodes, uint64_t>*> by_calls;
  for (const auto& path : ran.calls) by_calls.push_back(&path);
  std::ranges::stable_sort(by_calls, std::greater(), [](const auto* path) { return path->second; });
  for (const auto* each : std::span(by_calls).first(std::min(most, by_calls.size()))) {
    CallPath path{.nodes = each->first, .seen = Seen::kTaken, .calls = each->second};
    for (size_t i = 1; i < path.nodes.size(); ++i) {
      path.edges.push_back(edge_between(overlay, path.nodes[i - 1], path.nodes[i]));
    }
    reach.paths.push_back(std::move(path));
  }
  reach.more = by_calls.size() > most || !ran.all;
  reach.tree_has_all_paths = !ran.tree_is_full;

  // The holder of a copy has the copy's calls itself, and only those that the compiler kept.
  const auto is_inlined = [&](Id id) { return graph.nodes[id].role == Role::kInlined; };
  const bool from_inlined = std::ranges::any_of(starts, is_inlined);
  const std::vector<uint32_t> holds_goal =
      distances(graph, goals, true, [](const Edge& edge) { return edge.origin == Origin::kCopy; });
  const auto allowed = [&](const Edge& edge) {
    return !edge.inlined() || (from_inlined && is_inlined(edge.caller)) ||
           (edge.origin == Origin::kCopy && holds_goal[edge.callee] != kNone);
  };
  // Where a pointer led on one path, it need not lead on another.
  enum Doubt : uint8_t { kShown, kSeenElsewhere, kGuessed };
  const auto doubt_of = [&](const Edge& edge) {
    return graph.is_possible(edge)       ? kGuessed
           : edge.origin == Origin::kRun ? kSeenElsewhere
                                         : kShown;
  };
  for (const Doubt doubt : {kShown, kSeenElsewhere, kGuessed}) {
    if (doubt == kSeenElsewhere && !overlay.has_traces()) continue;
    if (doubt == kGuessed && !reach.paths.empty()) break;
    const bool possible = doubt != kShown;
    const callgraph::FoundPaths found =
        shortest_paths(graph, starts, goals, most + reach.paths.size(),
                       [&](const Edge& edge) { return allowed(edge) && doubt_of(edge) <= doubt; });
    reach.more = reach.more || found.more;
    for (const Edges& edges : found.paths) {
      const auto is_new = [&](EdgeId id) { return doubt_of(graph.edges[id]) == doubt; };
      if (std::ranges::none_of(edges, is_new)) continue;
      CallPath path{.nodes = {graph.edges[edges[0]].caller}, .edges = edges, .possible = possible};
      for (const EdgeId id : edges) path.nodes.push_back(graph.edges[id].callee);
      if (ran.calls.contains(path.nodes)) continue;
      path.seen = judge(overlay, path, ran.all && !ran.lacks_paths && !ran.tree_is_full);
      reach.more = reach.more || reach.paths.size() == most;
      if (reach.paths.size() < most) reach.paths.push_back(std::move(path));
    }
  }

  const auto is_syscall = [&](Id id) { return graph.nodes[id].layer == Layer::kSyscall; };
  find_doubts(graph, starts, std::ranges::any_of(goals, is_syscall), allowed, reach);
  // Any instruction may fault or be interrupted.
  const bool doubtful = reach.indirect_sites > 0 || !reach.missing.empty() ||
                        !reach.hiding_syscalls.empty() ||
                        graph.nodes[goals.front()].layer == Layer::kKernel;
  using Verdict = Reach::Verdict;
  if (reach.paths.empty()) {
    reach.verdict = doubtful ? Verdict::kUnknown : Verdict::kNo;
  } else {
    reach.verdict = reach.paths.front().possible ? Verdict::kPossibly : Verdict::kYes;
  }
  return reach;
}

std::vector<Cycle> find_recursion(const Overlay& overlay, const Nodes& starts, bool own_only) {
  const Graph& graph = overlay.graph;
  const auto is_sure = [&](const Edge& edge) {
    // The kernel's events nest in any order.
    return !graph.is_possible(edge) && graph.nodes[edge.callee].role != Role::kEvent &&
           (!edge.inlined() ||
            (graph.nodes[edge.caller].role == Role::kInlined && edge.origin == Origin::kFromCopy));
  };
  const auto edges_with = [&](const auto& wanted) {
    return [&, wanted](const Edge& edge) {
      return is_sure(edge) && wanted(overlay.edges[&edge - graph.edges.data()].seen);
    };
  };
  std::vector<Seen> seen(graph.nodes.size(), Seen::kNever);
  std::vector<Nodes> groups = find_cycles(graph, starts, is_sure);
  Nodes members;
  for (const Nodes& group : groups) members.insert(members.end(), group.begin(), group.end());
  for (const Seen least : {Seen::kUnknown, Seen::kTaken}) {
    const auto counts = [least](Seen each) {
      return each >= least || (each == Seen::kNotLoaded && least == Seen::kUnknown);
    };
    for (const Nodes& group : find_cycles(graph, members, edges_with(counts))) {
      seen[group.front()] = least;
    }
  }

  std::vector<Cycle> cycles;
  std::vector<uint32_t> group_of(graph.nodes.size(), kNone);
  std::vector<EdgeId> reached_by(graph.nodes.size(), kNone);
  for (Nodes& group : groups) {
    if (own_only && std::ranges::none_of(group, [&](Id id) { return graph.is_own(id); })) continue;
    const auto number = static_cast<uint32_t>(cycles.size());
    for (const Id id : group) group_of[id] = number;
    Cycle cycle{.nodes = {group.front()}, .seen = Seen::kNever};
    for (size_t i = 0; i < cycle.nodes.size(); ++i) {
      cycle.seen = std::max(cycle.seen, seen[cycle.nodes[i]]);
      for (const EdgeId id : graph.calls_of(cycle.nodes[i])) {
        const Edge& edge = graph.edges[id];
        if (group_of[edge.callee] != number || !is_sure(edge)) continue;
        cycle.edges.push_back(id);
        if (reached_by[edge.callee] != kNone || (edge.callee == edge.caller && group.size() > 1)) {
          continue;
        }
        reached_by[edge.callee] = id;
        if (edge.callee != group.front()) cycle.nodes.push_back(edge.callee);
      }
    }
    for (Id at = group.front(); cycle.example.empty() || at != group.front();) {
      cycle.example.push_back(reached_by[at]);
      at = graph.edges[reached_by[at]].caller;
    }
    std::ranges::reverse(cycle.example);
    cycles.push_back(std::move(cycle));
  }
  return cycles;
}

RunCoverage measure_coverage(const Overlay& overlay, const Nodes& functions) {
  const Graph& graph = overlay.graph;
  RunCoverage coverage;
  std::map<std::string, FileCoverage> files;
  std::vector<std::tuple<bool, const std::string*, uint32_t, Id>> order;
  for (const Id id : functions) {
    if (!graph.is_own(id) || graph.nodes[id].role != Role::kFunction) continue;
    const auto file = files.try_emplace(file_of(graph, id)).first;
    order.emplace_back(graph.nodes[id].source.file == 0, &file->first, graph.nodes[id].source.line,
                       id);
  }
  // Those with source lines first: they are what the user wrote.
  std::ranges::sort(order, {}, [](const auto& each) {
    const auto& [unplaced, file, line, id] = each;
    return std::tuple(unplaced, std::string_view(*file), line, id);
  });
  for (const auto& [unplaced, name, line, id] : order) {
    FileCoverage& file = files[*name];
    for (FileCoverage* each : {&file, &coverage.total}) each->functions.add(overlay.nodes[id]);
    if (overlay.nodes[id] == Seen::kNever) coverage.never_run.push_back(id);
    for (const EdgeId call : graph.calls_of(id)) {
      const Edge& edge = graph.edges[call];
      if (edge.origin != Origin::kCode) continue;
      const auto sites = std::span(overlay.sites).subspan(edge.first_site, edge.site_count);
      for (const Seen seen : sites) {
        for (FileCoverage* each : {&file, &coverage.total}) each->sites.add(seen);
      }
      if (std::ranges::count(sites, Seen::kNever) > 0) coverage.never_taken.push_back(call);
    }
  }
  std::stable_partition(coverage.never_taken.begin(), coverage.never_taken.end(), [&](EdgeId id) {
    return overlay.nodes[graph.edges[id].caller] != Seen::kNever;
  });
  for (auto& [name, file] : files) {
    file.file = name;
    coverage.files.push_back(std::move(file));
  }
  return coverage;
}

}  // namespace sonde::analyze
