// A part of the graph as a tree of text, in which each function is opened only once.
#include <algorithm>

#include "base/duration.h"
#include "base/text.h"
#include "report/graph_text.h"
#include "report/layout.h"

namespace sonde::report {
namespace {

using analyze::Seen;
using callgraph::Edge;
using callgraph::EdgeId;
using callgraph::NodeId;
using callgraph::Origin;
using callgraph::Role;

class TreePrinter : GraphText {
 public:
  using GraphText::GraphText;

  void print() {
    const analyze::Subgraph& subgraph = answer_.subgraph;
    const bool up = answer_.options.callers;
    std::vector<callgraph::Edges> below(graph_.nodes.size());
    for (const EdgeId id : subgraph.edges) {
      below[up ? graph_.edges[id].callee : graph_.edges[id].caller].push_back(id);
    }
    Table table = edge_table();
    table.add_headings();
    callgraph::Nodes sets;
    std::vector<std::pair<EdgeId, size_t>> pending;
    bool repeats = false;
    const auto more = [&](NodeId node) {
      return subgraph.hidden[node] > 0 ? fmt::format(" (+{})", with_commas(subgraph.hidden[node]))
                                       : "";
    };
    const auto open = [&](NodeId node, size_t depth) {
      std::ranges::sort(below[node], std::greater(), [&](EdgeId id) {
        const Edge& edge = graph_.edges[id];
        const analyze::EdgeRun& run = overlay_.edges[id];
        const LinkAddress first =
            edge.site_count > 0 ? graph_.sites[edge.first_site].address : LinkAddress();
        return std::tuple(run.seen != Seen::kTaken, ~run.ns, edge.inlined(), first, id);
      });
      for (const EdgeId id : below[node]) pending.emplace_back(id, depth);
    };
    for (const NodeId root : subgraph.roots) {
      add_node(table, root, more(root));
      for (open(root, 1); !pending.empty();) {
        const auto [id, depth] = pending.back();
        pending.pop_back();
        const NodeId node = up ? graph_.edges[id].caller : graph_.edges[id].callee;
        const bool opens = subgraph.found_by[node] == id;
        std::string tail;
        if (graph_.nodes[node].is_set()) {
          const auto known = std::ranges::find(sets, node);
          tail = fmt::format(" [{}]", known - sets.begin() + 1);
          if (known == sets.end()) sets.push_back(node);
        } else if (opens || below[node].empty()) {
          tail = more(node);
        } else {
          tail = " *";
          repeats = true;
        }
        add_edge(table, id, node, depth, tail);
        if (opens) open(node, depth + 1);
      }
    }
    out_.write("\n");
    table.print(out_);
    out_.write("\n");
    for (size_t i = 0; i < sets.size(); ++i) print_set(i + 1, sets[i]);
    if (repeats)
      say(fmt::format("* Its {} are shown elsewhere in the tree.", up ? "callers" : "calls"));
    if (const std::string rest = describe_left_out(subgraph); !rest.empty()) say("(+N) " + rest);
  }

 private:
  [[nodiscard]] Table edge_table() const {
    std::vector<std::string> headings = {"FUNCTION", "LAYER", "HOW", "CALLED AT"};
    if (overlay_.has_traces()) headings.insert(headings.end(), {"CALLS", "TIME"});
    return {headings, 4, answer_.view.all};
  }

  void add_node(Table& table, NodeId id, const std::string& tail) const {
    std::vector<std::string> cells = {name(id) + tail,
                                      std::string(layer_name(graph_.nodes[id].layer)),
                                      graph_.nodes[id].role == Role::kInlined ? "inlined" : "", ""};
    if (overlay_.has_traces()) {
      cells.insert(cells.end(), {overlay_.nodes[id] == Seen::kNever ? "never" : "", ""});
    }
    table.add(std::move(cells), style_of(graph_.nodes[id].layer));
  }

  void add_edge(Table& table, EdgeId id, NodeId shown, size_t depth, std::string_view tail) const {
    const Edge& edge = graph_.edges[id];
    const callgraph::Node& node = graph_.nodes[shown];
    const analyze::EdgeRun& run = overlay_.edges[id];
    const std::string text =
        shown == edge.callee && !node.is_set() ? printable(graph_.callee_name(edge)) : name(shown);
    std::vector<std::string> cells = {indent(depth) + text + std::string(tail),
                                      node.is_set() ? "" : std::string(layer_name(node.layer)),
                                      how(edge), place(edge)};
    if (overlay_.has_traces()) {
      cells.push_back(edge.origin == Origin::kMember ? ""
                      : run.counted                  ? with_commas(run.calls)
                      : run.seen == Seen::kTaken     ? "taken"
                      : run.seen == Seen::kNever     ? "never"
                                                     : "unknown");
      cells.push_back(run.timed ? (run.estimated ? "≈" : "") + format_duration(run.ns) : "");
    }
    table.add(std::move(cells), run.seen == Seen::kNever || graph_.is_possible(edge)
                                    ? Style::kDim
                                    : style_of(node.layer));
  }

  void print_set(size_t number, NodeId set) {
    callgraph::Nodes members;
    for (const EdgeId id :
         answer_.options.callers ? graph_.callers_of(set) : graph_.calls_of(set)) {
      const Edge& edge = graph_.edges[id];
      const NodeId other = edge.caller == set ? edge.callee : edge.caller;
      if (!graph_.nodes[other].is_set() && !edge.inlined()) members.push_back(other);
    }
    print_paragraph(
        out_, fmt::format("[{}] ", number), Style::kDim,
        answer_.options.callers
            ? fmt::format("It is one of the {}. Possible callers: {}", graph_.nodes[set].name,
                          members.empty() ? "libraries" : list(members))
            : fmt::format("{} ({})", describe_set(graph_, set), list(members)));
  }
};

}  // namespace

void print_graph_tree(Output& out, const GraphAnswer& answer) { TreePrinter(out, answer).print(); }

}  // namespace sonde::report
