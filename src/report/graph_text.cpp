#include "report/graph_text.h"

#include <algorithm>

#include "base/paths.h"
#include "base/text.h"
#include "base/wording.h"
#include "report/caveats.h"
#include "report/layout.h"
#include "report/path_limit.h"

namespace sonde::report {
namespace {

using analyze::Seen;
using callgraph::Edge;
using callgraph::EdgeId;
using callgraph::Kind;
using callgraph::kNone;
using callgraph::NodeId;
using callgraph::Origin;
using callgraph::Role;
using Ask = GraphOptions::Ask;

constexpr size_t kRows = 30;
constexpr size_t kNamesInAList = 6;

class Printer : GraphText {
 public:
  using GraphText::GraphText;

  void print() {
    print_title();
    switch (answer_.options.ask) {
      case Ask::kShape:
        return print_graph_tree(out_, answer_);
      case Ask::kNeverRun:
        return print_never_run();
      case Ask::kCoverage:
        return print_coverage();
      case Ask::kPaths:
        return print_paths();
      case Ask::kRecursion:
        return print_cycles();
    }
  }

 private:
  void heading(std::string_view text) {
    out_.print("\n{}\n", out_.styled(Style::kBold, printable(text)));
  }
  [[nodiscard]] size_t most_rows() const {
    return answer_.view.limit(answer_.options.limit, kRows);
  }

  void print_title() {
    size_t functions = 0;
    size_t sites = 0;
    size_t indirect = 0;
    for (NodeId id = 0; id < graph_.nodes.size(); ++id) {
      functions += graph_.is_own(id) && graph_.nodes[id].role == Role::kFunction ? 1 : 0;
    }
    for (const Edge& edge : graph_.edges) {
      if (edge.origin != Origin::kCode || !graph_.is_own(edge.caller)) continue;
      sites += edge.site_count;
      indirect += edge.kind == Kind::kIndirect ? edge.site_count : 0;
    }
    out_.print("{}: {}, {} ({} indirect){}\n",
               out_.styled(Style::kBold, printable(graph_subject(graph_))),
               count_of(functions, "function"), count_of(sites, "call site"), with_commas(indirect),
               overlay_.has_traces() ? ", " + count_of(overlay_.traces.size(), "trace") : "");
    for (const analyze::Overlay::Trace& trace : overlay_.traces) {
      print_caveats(out_, Format::kText, trace.scope->model().contents());
    }
    for (const std::string& gap : graph_.gaps)
      print_paragraph(out_, "Note: ", Style::kWarning, gap);
  }

  void print_rest(size_t rows) {
    if (rows > most_rows())
      say(fmt::format("… {} more; --all lists them", with_commas(rows - most_rows())));
  }

  void print_totals() {
    const analyze::FileCoverage& total = answer_.coverage.total;
    out_.write("\n");
    say(fmt::format("{} of {} ran ({}), and {} of {} ({}).", with_commas(total.functions.ran),
                    count_of(total.functions.all(), "function"),
                    percent(total.functions.ran, total.functions.all()),
                    with_commas(total.sites.ran), count_of(total.sites.all(), "call site"),
                    percent(total.sites.ran, total.sites.all())));
    if (total.functions.unknown + total.sites.unknown > 0) {
      say(fmt::format("Unknown, because the traces would not show them: {} and {}.",
                      count_of(total.functions.unknown, "function"),
                      count_of(total.sites.unknown, "call site")));
    }
  }

  void print_never_run() {
    const analyze::RunCoverage& coverage = answer_.coverage;
    heading(fmt::format("{} never ran", count_of(coverage.never_run.size(), "function")));
    Table functions({"FUNCTION", "DEFINED AT"}, 2, answer_.view.all);
    if (!coverage.never_run.empty()) functions.add_headings();
    for (size_t i = 0; i < std::min(coverage.never_run.size(), most_rows()); ++i) {
      functions.add({name(coverage.never_run[i]), place(coverage.never_run[i])});
    }
    functions.print(out_);
    print_rest(coverage.never_run.size());

    Table calls({"CALLER", "CALLEE", "CALLED AT"}, 3, answer_.view.all);
    size_t count = 0;
    for (const EdgeId id : coverage.never_taken) {
      const Edge& edge = graph_.edges[id];
      if (overlay_.nodes[edge.caller] == Seen::kNever) break;
      for (uint32_t i = edge.first_site; i < edge.first_site + edge.site_count; ++i) {
        if (overlay_.sites[i] != Seen::kNever || ++count > most_rows()) continue;
        if (count == 1) calls.add_headings();
        const callgraph::Site& site = graph_.sites[i];
        calls.add({name(edge.caller), short_name(edge.callee),
                   site.source.file != 0 ? place(site.source)
                                         : fmt::format("{:#x}", site.address.value)});
      }
    }
    heading(fmt::format("{} never taken in functions that ran", count_of(count, "call site")));
    calls.print(out_);
    print_rest(count);
    print_totals();
  }

  void print_coverage() {
    const std::vector<analyze::FileCoverage>& files = answer_.coverage.files;
    Table table({"FILE", "FUNCTIONS", "RAN", "UNKNOWN", "CALL SITES", "RAN", "UNKNOWN"}, 1, true);
    table.add_headings();
    for (size_t i = 0; i < std::min(files.size(), most_rows()); ++i) {
      const std::string file = printable(files[i].file);
      std::vector<std::string> cells = {answer_.view.all ? file : cut_middle(file, 42)};
      for (const analyze::Shares& shares : {files[i].functions, files[i].sites}) {
        cells.insert(cells.end(), {with_commas(shares.all()), percent(shares.ran, shares.all()),
                                   shares.unknown > 0 ? with_commas(shares.unknown) : ""});
      }
      table.add(std::move(cells));
    }
    out_.write("\n");
    table.print(out_);
    print_rest(files.size());
    print_totals();
  }

  [[nodiscard]] std::string_view outcome(Seen seen) const {
    if (!overlay_.has_traces()) return "";
    return seen == Seen::kTaken ? "ran" : seen == Seen::kNever ? "never ran" : "unknown if it ran";
  }

  void print_chain(const callgraph::Nodes& nodes, const callgraph::Edges& edges) {
    std::string text = short_name(nodes.front());
    for (size_t i = 0; i < edges.size(); ++i) {
      const callgraph::Node& node = graph_.nodes[nodes[i + 1]];
      if (node.is_set()) continue;
      std::string notes = edges[i] != kNone ? how(graph_.edges[edges[i]]) : "run time";
      if (node.layer >= Layer::kSyscall) notes = layer_name(node.layer);
      if (edges[i] != kNone) {
        const std::string at = place(graph_.source_of(graph_.edges[edges[i]]));
        notes += notes.empty() || at.empty() ? at : ", " + at;
      }
      text += " > " + short_name(nodes[i + 1]) + (notes.empty() ? "" : " [" + notes + "]");
    }
    print_paragraph(out_, "    ", Style::kPlain, text);
  }

  void print_paths() {
    const analyze::Reach& reach = answer_.reach;
    heading(describe_verdict(answer_));
    for (size_t number = 0; const analyze::CallPath& path : reach.paths) {
      std::string state(outcome(path.seen));
      if (path.seen == Seen::kTaken) state += ", " + count_of(path.calls, "call");
      if (path.possible) state = state.empty() ? "only possible" : "only possible, " + state;
      out_.print("\nPath {}{}{}\n", ++number, state.empty() ? "" : ": ", state);
      print_chain(path.nodes, path.edges);
    }
    out_.write("\n");
    if (reach.more) {
      say(fmt::format("The list stops at {}: {}the shortest. --limit N lists more.",
                      count_of(reach.paths.size(), "path"),
                      overlay_.has_traces() ? "those that ran, then " : ""));
    }
    if (!reach.tree_has_all_paths)
      say("The calls along a path may be too few: " + path_limit_text());
    if (reach.indirect_sites > 0) {
      say(fmt::format("It can get to {}, which may lead anywhere.",
                      count_of(reach.indirect_sites, "indirect call site")));
    }
    if (!reach.missing.empty())
      say("It can get to code that was not found: " + list(reach.missing));
    if (!reach.hiding_syscalls.empty()) {
      say("It can get to system calls whose numbers the code does not show, in " +
          list(reach.hiding_syscalls));
    }
    if (reach.verdict == analyze::Reach::Verdict::kNo) {
      say("All the code that it can get to was read, and none of it calls through a pointer.");
    }
  }

  void print_cycles() {
    const std::vector<analyze::Cycle>& cycles = answer_.cycles;
    heading(cycles.empty() ? "No recursion" : count_of(cycles.size(), "recursion"));
    for (const analyze::Cycle& cycle :
         std::span(cycles).first(std::min(cycles.size(), most_rows()))) {
      const std::string_view state = outcome(cycle.seen);
      out_.write("\n");
      say(fmt::format("{}{}{}: {}", count_of(cycle.nodes.size(), "function"),
                      state.empty() ? "" : ", ", state, list(cycle.nodes)));
      callgraph::Nodes nodes = {cycle.nodes.front()};
      for (const EdgeId id : cycle.example) nodes.push_back(graph_.edges[id].callee);
      print_chain(nodes, cycle.example);
    }
    out_.write("\n");
    print_rest(cycles.size());
    say(overlay_.has_traces() ? "A cycle through an indirect call is found only if the call ran."
                              : "A cycle through an indirect call is not found without a trace.");
  }
};

}  // namespace

void GraphText::say(std::string_view text) { print_paragraph(out_, "", Style::kPlain, text); }
std::string GraphText::name(NodeId id) const {
  return graph_.nodes[id].is_set() ? "(indirect)" : printable(graph_.nodes[id].name);
}

std::string GraphText::short_name(NodeId id) const {
  return answer_.view.all ? name(id) : elide(name(id), out_.width() / 2);
}

std::string GraphText::list(const callgraph::Nodes& nodes) const {
  return some_of(nodes, answer_.view.all ? nodes.size() : kNamesInAList,
                 [this](NodeId id) { return short_name(id); });
}

std::string GraphText::place(callgraph::Position position) const {
  if (position.file == 0) return "";
  return fmt::format("{}:{}", printable(file_name(graph_.texts[position.file])), position.line);
}

std::string GraphText::place(NodeId id) const {
  const callgraph::Node& node = graph_.nodes[id];
  if (node.source.file != 0 || node.function == nullptr) return place(node.source);
  return printable(file_name(node.function->file));
}

std::string GraphText::place(const Edge& edge) const {
  std::string text = place(graph_.source_of(edge));
  if (edge.site_count <= 1) return text;
  return text.empty() ? count_of(edge.site_count, "site")
                      : fmt::format("{} +{}", text, edge.site_count - 1);
}

std::string GraphText::how(const Edge& edge) const {
  if (edge.origin == Origin::kMember) return "possible";
  if (edge.origin == Origin::kCopy) return "inlined";
  if (edge.origin == Origin::kRun) {
    return graph_.nodes[edge.callee].layer == Layer::kKernel ? "" : "run time";
  }
  if (graph_.nodes[edge.callee].role == Role::kMissing) return "not found";
  return edge.kind == Kind::kTail ? "tail" : "";
}

void print_graph_text(Output& out, const GraphAnswer& answer) { Printer(out, answer).print(); }

}  // namespace sonde::report
