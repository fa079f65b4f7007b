// The graph in Graphviz's language, and through its `dot` as SVG.
#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "base/duration.h"
#include "base/paths.h"
#include "base/text.h"
#include "report/caveats.h"
#include "report/graph.h"
#include "report/layout.h"

namespace sonde::report {
namespace {

using analyze::Seen;
using callgraph::Edge;
using callgraph::EdgeId;
using callgraph::Node;
using callgraph::NodeId;
using callgraph::Origin;
using callgraph::Role;

constexpr size_t kNameWidth = 44;
constexpr size_t kLongestName = 1000;  // Graphviz refuses very long strings.
constexpr std::string_view kInk = "#24292f";
constexpr std::string_view kFaint = "#8c959f";

struct Look {
  std::string_view shape;
  std::string_view fill;
  std::string_view line;
};
constexpr std::array<Look, kLayers.size()> kLooks = {{{"box", "#dbeafe", "#2563eb"},
                                                      {"component", "#d1fae5", "#059669"},
                                                      {"hexagon", "#fef3c7", "#d97706"},
                                                      {"ellipse", "#fce7f3", "#db2777"}}};

// For the inside of a quoted label, where Graphviz expands both escapes and entities.
std::string escaped(std::string_view text) {
  std::string safe;
  for (const char c : text) {
    if (c == '"' || c == '\\') safe += '\\';
    safe += c == '&' ? std::string_view("&amp;") : std::string_view(&c, 1);
  }
  return safe;
}

class Artist {
 public:
  explicit Artist(const GraphAnswer& answer)
      : answer_(answer), overlay_(answer.overlay), graph_(overlay_.graph) {}

  std::string draw() {
    const analyze::Subgraph& subgraph = answer_.subgraph;
    for (const EdgeId id : subgraph.edges) {
      most_ns_ = std::max(most_ns_, overlay_.edges[id].ns);
    }
    add("digraph calls {{\n"
        "  graph [fontname=Helvetica, fontsize=11, fontcolor=\"{0}\", rankdir={1}, nodesep=0.25, "
        "ranksep=0.3, pad=0.25, labelloc=b, labeljust=l, label=<{2}>];\n"
        "  node [fontname=Helvetica, fontsize=12, fontcolor=\"{0}\", margin=\"0.14,0.06\", "
        "height=0.35];\n"
        "  edge [fontname=Helvetica, fontsize=10, arrowsize=0.7];\n",
        kInk, is_narrow() ? "TB" : "LR", legend());
    for (const NodeId id : subgraph.nodes) {
      if (!is_repeated(id)) add_node(fmt::format("n{}", id), id);
    }
    for (const EdgeId id : subgraph.edges) add_edge(id);
    return dot_ + "}\n";
  }

 private:
  template <typename... Args>
  void add(fmt::format_string<Args...> format, Args&&... args) {
    dot_ += fmt::format(format, std::forward<Args>(args)...);
  }

  // Names are wide, so layers go from top to bottom only if few stand side by side.
  [[nodiscard]] bool is_narrow() const {
    constexpr size_t kMostLeaves = 9;
    std::set<NodeId> callers;
    for (const EdgeId id : answer_.subgraph.edges) callers.insert(graph_.edges[id].caller);
    return answer_.subgraph.edges.size() < callers.size() + kMostLeaves;
  }

  // Drawn once under each function that has it, since lines from all over would tell nothing.
  [[nodiscard]] bool is_repeated(NodeId id) const {
    const Node& node = graph_.nodes[id];
    return answer_.options.ask == GraphOptions::Ask::kShape && !answer_.options.callers &&
           (node.is_set() || node.layer == Layer::kKernel) &&
           std::ranges::count(answer_.subgraph.roots, id) == 0 &&
           std::ranges::none_of(graph_.calls_of(id), [&](EdgeId edge) {
             return graph_.edges[edge].origin != Origin::kMember &&
                    std::ranges::count(answer_.subgraph.edges, edge) != 0;
           });
  }

  [[nodiscard]] static std::string html(std::string_view text) {
    std::string safe;
    for (const char c : cut_middle(printable(text), 4 * kNameWidth)) {
      const bool special = c == '&' || c == '<' || c == '>' || c == '"' || c == '\\';
      safe += special ? fmt::format("&#{};", int{c}) : std::string(1, c);
    }
    return safe;
  }

  [[nodiscard]] std::string legend() const {
    const GraphOptions& options = answer_.options;
    std::string title = graph_subject(graph_);
    if (options.ask == GraphOptions::Ask::kPaths) {
      title += ": " + describe_verdict(answer_);
    } else if (!options.function.empty()) {
      title += (options.callers ? ": the callers of " : ": around ") + options.function;
    }
    std::string text = fmt::format(
        R"(<table border="0" cellspacing="2" cellpadding="0"><tr><td height="14"></td></tr><tr>)"
        R"(<td align="left"><table border="0" cellspacing="4" cellpadding="3"><tr>)"
        R"(<td align="left"><b>{}</b></td>)",
        html(title));
    for (const Layer layer : kLayers) {
      const Look& look = kLooks.at(static_cast<size_t>(layer));
      text += fmt::format(
          R"(<td border="1" width="56" height="22" fixedsize="true" color="{}" bgcolor="{}">{}</td>)",
          look.line, look.fill, layer_name(layer));
    }
    text += "</tr></table></td></tr>";
    std::vector<std::string> lines = {
        overlay_.has_traces() ? "Solid: taken, and heavy if hot. Dashed: never taken. Dotted: "
                                "unknown. Hollow head: seen only at run time."
                              : "Solid: certain. Dotted: through a pointer.",
        describe_left_out(answer_.subgraph)};
    if (answer_.reach.more) {
      lines.push_back("The paths stop at " + with_commas(answer_.reach.paths.size()));
    }
    for (const analyze::Overlay::Trace& trace : overlay_.traces) {
      lines.push_back(incompleteness(trace.scope->model().contents()));
    }
    lines.insert(lines.end(), graph_.gaps.begin(), graph_.gaps.end());
    for (const std::string& line : lines) {
      if (line.empty()) continue;
      text += fmt::format(R"(<tr><td align="left"><font point-size="10" )"
                          R"(color="#57606a">{}</font></td></tr>)",
                          html(line));
    }
    return text + "</table>";
  }

  void add_node(const std::string& key, NodeId id) {
    const Node& node = graph_.nodes[id];
    if (node.is_set()) {
      add("  {} [label=\"?\", tooltip=\"{}\", shape=circle, style=dotted, color=\"{}\", margin=0, "
          "width=0.3, height=0.3];\n",
          key, escaped(cut_middle(printable(describe_set(graph_, id)), kLongestName)), kFaint);
      return;
    }
    const Look& look = kLooks.at(static_cast<size_t>(node.layer));
    const std::string name = cut_middle(printable(node.name), kLongestName);
    std::string label = escaped(answer_.view.all ? name : elide(name, kNameWidth));
    if (const uint32_t hidden = answer_.subgraph.hidden[id]; hidden > 0 && graph_.is_own(id)) {
      label += fmt::format("\\n+{} more", hidden);
    }
    const bool idle = overlay_.has_traces() && overlay_.nodes[id] != Seen::kTaken;
    const bool root =
        !answer_.options.function.empty() && std::ranges::count(answer_.subgraph.roots, id) != 0;
    add("  {} [label=\"{}\", tooltip=\"{}\", shape={}, style=\"filled{}{}\", color=\"{}\", "
        "fillcolor=\"{}\"{}{}];\n",
        key, label, escaped(name), look.shape, node.layer == Layer::kUser ? ",rounded" : "",
        node.role == Role::kInlined || node.role == Role::kMissing ? ",dotted" : "", look.line,
        idle ? "white" : look.fill, root ? ", penwidth=2.5, fontname=\"Helvetica-Bold\"" : "",
        node.layer >= Layer::kSyscall ? ", margin=\"0.06,0.03\"" : "");
  }

  void add_edge(EdgeId id) {
    const Edge& edge = graph_.edges[id];
    const analyze::EdgeRun& run = overlay_.edges[id];
    std::string callee = fmt::format("n{}", edge.callee);
    if (is_repeated(edge.callee)) add_node(callee += fmt::format("_{}", id), edge.callee);

    std::vector<std::string> words;
    if (run.counted) {
      words.push_back(with_commas(run.calls) + "×" +
                      (run.timed ? (run.estimated ? "  ≈" : "  ") + format_duration(run.ns) : ""));
    }
    if (edge.alias != 0)
      words.push_back("as " + elide(printable(graph_.callee_name(edge)), kNameWidth));
    if (edge.origin == Origin::kMember) words.emplace_back("possible");
    if (edge.origin == Origin::kCopy) words.emplace_back("inlined");
    if (edge.kind == callgraph::Kind::kTail) words.emplace_back("tail");
    const callgraph::Position at = graph_.source_of(edge);
    if (at.file != 0 && !answer_.options.function.empty()) {
      words.push_back(fmt::format(
          "{}:{}", cut_middle(printable(file_name(graph_.texts[at.file])), kNameWidth), at.line));
    }
    std::string label;
    for (const std::string& word : words) label += "  " + escaped(word) + "  \\l";

    const bool solid = overlay_.has_traces() ? run.seen == Seen::kTaken : !graph_.is_possible(edge);
    const double heat =
        most_ns_ > 0 ? std::sqrt(static_cast<double>(run.ns) / static_cast<double>(most_ns_)) : 0;
    const std::string_view colour =
        solid ? kLooks.at(static_cast<size_t>(graph_.nodes[edge.callee].layer)).line : kFaint;
    add("  n{} -> {} [label=\"{}\", tooltip=\"{}\", style={}, penwidth={:.1f}, weight={}, "
        "color=\"{}\", fontcolor=\"{}\"{}];\n",
        edge.caller, callee, label, overlay_.has_traces() ? state_name(overlay_, id) : " ",
        solid                      ? "solid"
        : run.seen == Seen::kNever ? "dashed"
                                   : "dotted",
        1 + 2.5 * heat, 1 + static_cast<int>(20 * heat), colour, solid ? kInk : kFaint,
        edge.origin == Origin::kRun
            ? fmt::format(", arrowhead=empty, arrowsize={:.1f}", 0.8 + 0.5 * heat)
            : "");
  }

  const GraphAnswer& answer_;
  const analyze::Overlay& overlay_;
  const callgraph::Graph& graph_;
  uint64_t most_ns_ = 0;
  std::string dot_;
};

// Files in memory, unlike pipes, let each side finish before the other starts.
void render(Output& out, const std::string& dot) {
  const Descriptor input(memfd_create("dot", MFD_CLOEXEC));
  const Descriptor output(memfd_create("svg", MFD_CLOEXEC));
  if (!input || !output) fail_errno("cannot make a file for Graphviz");
  write_all(input.get(), {reinterpret_cast<const uint8_t*>(dot.data()), dot.size()}, "the graph");
  lseek(input.get(), 0, SEEK_SET);

  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, input.get(), STDIN_FILENO);
  posix_spawn_file_actions_adddup2(&actions, output.get(), STDOUT_FILENO);
  char program[] = "dot";
  char format[] = "-Tsvg";
  char* const words[] = {program, format, nullptr};
  pid_t child = 0;
  const int error = posix_spawnp(&child, program, &actions, nullptr, words, environ);
  posix_spawn_file_actions_destroy(&actions);
  if (error != 0) {
    fail(
        "SVG needs Graphviz, and its `dot` cannot be run: {}. Install it with `sudo apt install "
        "graphviz`, or use --format dot",
        errno_text(error));
  }
  int status = 0;
  if (waitpid(child, &status, 0) != child || status != 0) {
    fail("Graphviz's `dot` failed. Draw less with --function and --depth, or use --format dot");
  }
  const Mapping svg = map_file(output, "the picture");
  out.write({reinterpret_cast<const char*>(svg.bytes().data()), svg.bytes().size()});
}

}  // namespace

void draw_graph(Output& out, const GraphAnswer& answer) {
  const std::string dot = Artist(answer).draw();
  answer.options.picture == GraphOptions::Picture::kSvg ? render(out, dot) : out.write(dot);
}

}  // namespace sonde::report
