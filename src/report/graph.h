// The answers of `sonde graph`.
#pragma once

#include <optional>
#include <string>

#include "analyze/graph_questions.h"
#include "analyze/subgraph.h"
#include "report/report.h"

namespace sonde::report {

struct GraphOptions {
  enum class Ask : uint8_t { kShape, kNeverRun, kCoverage, kPaths, kRecursion };
  enum class Picture : uint8_t { kNone, kDot, kSvg };
  Ask ask = Ask::kShape;
  Picture picture = Picture::kNone;  // Overrides the view's format.
  std::string function;
  std::string goal;
  bool callers = false;
  LayerSet layers = LayerSet::all();
  std::optional<size_t> depth;
  std::optional<size_t> limit;  // Of paths, of rows, or of the edges of a tree or picture.
};

void print_graph(Output& out, const analyze::Overlay& overlay, View view,
                 const GraphOptions& options);

// What the formats are made from. Only the parts that the question needs are filled in.
struct GraphAnswer {
  const analyze::Overlay& overlay;
  const GraphOptions& options;
  View view;
  analyze::Subgraph subgraph;
  analyze::RunCoverage coverage;
  analyze::Reach reach;
  std::vector<analyze::Cycle> cycles;
};

void print_graph_text(Output& out, const GraphAnswer& answer);
void write_graph_data(Output& out, const GraphAnswer& answer);
void draw_graph(Output& out, const GraphAnswer& answer);

// The names of the programs.
std::string graph_subject(const callgraph::Graph& graph);
// "taken", "never taken", "run time only" or "unknown".
std::string_view state_name(const analyze::Overlay& overlay, callgraph::EdgeId id);
// Such as "possibly one of 12 functions in vtable slot 2".
std::string describe_set(const callgraph::Graph& graph, callgraph::NodeId set);
// Such as "f can reach malloc".
std::string describe_verdict(const GraphAnswer& answer);
// Empty if nothing was.
std::string describe_left_out(const analyze::Subgraph& subgraph);

}  // namespace sonde::report
