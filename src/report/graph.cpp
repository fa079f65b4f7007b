#include "report/graph.h"

#include <algorithm>

#include "base/paths.h"
#include "base/text.h"
#include "base/wording.h"
#include "report/caveats.h"

namespace sonde::report {
namespace {

using analyze::Seen;
using callgraph::Edges;
using callgraph::Graph;
using callgraph::Nodes;
using Ask = GraphOptions::Ask;

constexpr size_t kTreeEdges = 100;
constexpr size_t kPictureEdges = 40;
constexpr size_t kPaths = 10;
constexpr size_t kPathsAtMost = 1000;

// A picture of one function also has the way to it.
void add_callers(const analyze::Overlay& overlay, analyze::Subgraph& subgraph) {
  constexpr size_t kCallers = 4;
  const analyze::Subgraph above = subgraph_around(
      overlay, subgraph.roots, {.callers = true, .depth = 1, .most_edges = 2 * kCallers});
  for (const callgraph::EdgeId id : above.edges) {
    if (std::ranges::count(subgraph.edges, id) == 0) subgraph.edges.push_back(id);
  }
  for (const callgraph::NodeId id : above.nodes) {
    if (std::ranges::count(subgraph.nodes, id) == 0) subgraph.nodes.push_back(id);
  }
  subgraph.edges_left_out += above.edges_left_out;
  subgraph.nodes_left_out += above.nodes_left_out;
}

}  // namespace

std::string graph_subject(const Graph& graph) {
  constexpr size_t kNamed = 3;
  std::vector<std::string_view> names;
  for (const std::unique_ptr<callgraph::Image>& image : graph.images) {
    if (names.empty() || (image->own && image->module.is_program()))
      names.push_back(file_name(image->identity.path));
  }
  return some_of(names, kNamed);
}

std::string_view state_name(const analyze::Overlay& overlay, callgraph::EdgeId id) {
  if (overlay.graph.edges[id].origin == callgraph::Origin::kRun) return "run time only";
  const Seen seen = overlay.edges[id].seen;
  return seen == Seen::kTaken ? "taken" : seen == Seen::kNever ? "never taken" : "unknown";
}

std::string describe_set(const Graph& graph, callgraph::NodeId set) {
  size_t count = 0;
  bool more = false;
  for (const callgraph::EdgeId id : graph.calls_of(set)) {
    const callgraph::Edge& edge = graph.edges[id];
    if (edge.origin != callgraph::Origin::kMember) continue;
    graph.nodes[edge.callee].is_set() ? void(more = true) : void(++count);
  }
  return fmt::format("possibly one of the {}: {}{}", graph.nodes[set].name, with_commas(count),
                     more ? ", or a callback" : "");
}

std::string describe_verdict(const GraphAnswer& answer) {
  const std::string& from = answer.options.function;
  const std::string& to = answer.options.goal;
  switch (answer.reach.verdict) {
    case analyze::Reach::Verdict::kYes:
      return fmt::format("{} can reach {}", from, to);
    case analyze::Reach::Verdict::kPossibly:
      return fmt::format("{} may reach {}, but only through an indirect call", from, to);
    case analyze::Reach::Verdict::kUnknown:
      return fmt::format("No path from {} to {} was found, but one cannot be ruled out", from, to);
    case analyze::Reach::Verdict::kNo:
      break;
  }
  return fmt::format("{} cannot reach {}", from, to);
}

std::string describe_left_out(const analyze::Subgraph& subgraph) {
  if (subgraph.edges_left_out == 0) return "";
  return fmt::format("Left out: {} and {}. See --function, --depth, --limit and --all.",
                     count_of(subgraph.nodes_left_out, "function"),
                     count_of(subgraph.edges_left_out, "edge"));
}

void print_graph(Output& out, const analyze::Overlay& overlay, View view,
                 const GraphOptions& options) {
  const Graph& graph = overlay.graph;
  const bool drawn = options.picture != GraphOptions::Picture::kNone;
  const bool for_people = drawn || view.format == Format::kText;
  const bool named = !options.function.empty();
  const bool from_main = options.ask == Ask::kShape && (options.depth || (for_people && !view.all));
  const Nodes roots = named       ? analyze::find_functions(graph, options.function)
                      : from_main ? find_starts(overlay)
                                  : analyze::own_functions(graph);
  analyze::SubgraphShape shape{.callers = options.callers,
                               .layers = options.layers,
                               .depth = options.depth.value_or(SIZE_MAX),
                               .follow_possible = !named && !for_people};
  size_t most_edges = kNoLimit;
  if (for_people && !view.all && (drawn || !options.depth)) {
    most_edges = drawn ? kPictureEdges : kTreeEdges;
  }

  GraphAnswer answer{overlay, options, view};
  Edges edges;
  switch (options.ask) {
    case Ask::kShape:
      shape.most_edges = for_people ? options.limit.value_or(most_edges) : kNoLimit;
      answer.subgraph = subgraph_around(overlay, roots, shape);
      if (drawn && named && !options.callers) add_callers(overlay, answer.subgraph);
      break;
    case Ask::kNeverRun:
    case Ask::kCoverage:
      answer.coverage =
          measure_coverage(overlay, named ? subgraph_around(overlay, roots, shape).nodes : roots);
      if (options.ask == Ask::kNeverRun) edges = answer.coverage.never_taken;
      break;
    case Ask::kPaths:
      answer.reach = find_paths(overlay, roots, analyze::find_namesakes(graph, options.goal),
                                options.limit.value_or(view.all ? kPathsAtMost : kPaths));
      for (const analyze::CallPath& path : answer.reach.paths) {
        std::ranges::remove_copy(path.edges, std::back_inserter(edges), callgraph::kNone);
      }
      most_edges = kNoLimit;
      break;
    case Ask::kRecursion:
      answer.cycles = find_recursion(overlay, roots, !named);
      for (const analyze::Cycle& cycle : answer.cycles) {
        const Edges& some = most_edges < 4 * cycle.edges.size() ? cycle.example : cycle.edges;
        edges.insert(edges.end(), some.begin(), some.end());
      }
      for (const analyze::Cycle& cycle : answer.cycles) {
        edges.insert(edges.end(), cycle.edges.begin(), cycle.edges.end());
      }
      break;
  }
  if (options.ask != Ask::kShape) {
    const bool limited = drawn && options.ask != Ask::kPaths;
    answer.subgraph =
        subgraph_of(overlay, edges, limited ? options.limit.value_or(most_edges) : kNoLimit);
  }

  if (view.format == Format::kText && !drawn) return print_graph_text(out, answer);
  for (const analyze::Overlay::Trace& trace : overlay.traces) {
    print_caveats(out, drawn ? Format::kCsv : view.format, trace.scope->model().contents());
  }
  for (const std::string& gap : graph.gaps) warn(gap);
  drawn ? draw_graph(out, answer) : write_graph_data(out, answer);
}

}  // namespace sonde::report
