#include "view/functions.h"

#include <algorithm>

#include "analyze/known_calls.h"
#include "report/common.h"
#include "report/graph.h"

namespace sonde::view {
namespace {

using analyze::CalleeId;
using callgraph::EdgeId;
using callgraph::NodeId;
using callgraph::Origin;

// What a timeline has to know of a kernel event.
uint64_t kind_of(const analyze::Callee& callee) {
  if (callee.layer != Layer::kKernel) return 0;
  const analyze::Nature nature = analyze::nature_of(callee);
  return nature == analyze::Nature::kBlocking     ? 1
         : nature == analyze::Nature::kPreemption ? 2
         : nature == analyze::Nature::kWakeUp     ? 3
                                                  : 0;
}

class FunctionPacker {
 public:
  explicit FunctionPacker(const Findings& findings)
      : findings_(findings),
        model_(findings.scope.model()),
        most_edges_(std::clamp<size_t>(200'000 / model_.callees().size(), 20, 200)) {
    if (!findings.overlay) return;
    const std::vector<NodeId>& nodes = findings.overlay->traces[0].node_of_callee;
    for (CalleeId id = 1; id < nodes.size(); ++id) callee_of_node_.emplace(nodes[id], id);
  }

  Packer pack() {
    std::vector<const analyze::Row*> rows(model_.callees().size());
    for (const analyze::Row& row : findings_.profile.rows) rows[row.callee] = &row;
    Packer out;
    out.number(rows.size() - 1);
    for (CalleeId id = 1; id < rows.size(); ++id) {
      const analyze::Callee& callee = model_.callee(id);
      out.text(callee.label());
      out.numbers(callee.layer, callee.instant, callee.timing, kind_of(callee),
                  rows[id] != nullptr);
      if (rows[id] != nullptr) pack_row(*rows[id], out);
    }
    out.part(texts_.packed());
    return out;
  }

 private:
  void times(Packer& out, auto... ticks) const { out.numbers(model_.to_ns(uint64_t{ticks})...); }

  void pack_row(const analyze::Row& row, Packer& out) {
    out.numbers(row.calls, row.untimed_calls, row.threads);
    times(out, row.total, row.self);
    out.numbers(row.distribution.has_value());
    if (const auto& spread = row.distribution) {
      times(out, spread->mean, spread->min, spread->p50, spread->p99, spread->p999, spread->max);
    }
    Packer panel;
    pack_focus(row.callee, row.focus.value(), panel);
    pack_calls(row.callee, panel);
    pack_edges(row.callee, &callgraph::Edge::caller, panel);
    pack_edges(row.callee, &callgraph::Edge::callee, panel);
    out.part(panel);
  }

  void pack_focus(CalleeId id, const analyze::Focus& focus, Packer& out) {
    const auto relative = [&](const analyze::Relative& each, const std::string& remark) {
      out.numbers(each.callee, each.calls, each.untimed_calls, model_.to_ns(each.ticks),
                  texts_.number_of(remark));
    };
    out.text(model_.source_of(id));
    for (const uint64_t ticks : focus.layers) times(out, ticks);
    out.list(analyze::callers_by_line(model_, focus), [&](const analyze::Caller& caller) {
      relative(caller, report::short_source(caller.source));
    });
    out.list(focus.children, [&](const analyze::Relative& child) { relative(child, ""); });
    out.list(focus.histogram, [&](const analyze::HistogramBin& bin) {
      out.numbers(bin.from_ns, bin.below_ns, bin.calls);
    });
  }

  void pack_calls(CalleeId id, Packer& out) const {
    std::vector<size_t> used;
    for (size_t index = 0; index < findings_.trends.size(); ++index) {
      if (findings_.trends.bin(id, index).calls > 0) used.push_back(index);
    }
    out.list(used, [&](size_t index) {
      const Trends::Bin& bin = findings_.trends.bin(id, index);
      out.numbers(index, bin.calls);
      times(out, bin.sum / bin.calls, bin.max);
    });
    out.list(findings_.slow.slowest[id], [&](const analyze::Call& call) {
      const uint64_t start = model_.to_ns(call.span.begin);
      out.numbers(lane_of(findings_.scope, call.thread), start, model_.to_ns(call.span.end) - start,
                  model_.to_ns(call.took()), model_.to_ns(call.pause));
    });
  }

  // Those of the static graph that have the function at one end, and `far` at the other.
  void pack_edges(CalleeId id, NodeId callgraph::Edge::*far, Packer& out) {
    const NodeId node =
        findings_.overlay ? findings_.overlay->traces[0].node_of_callee[id] : callgraph::kNone;
    if (node == callgraph::kNone) return out.numbers(0, 0);
    const analyze::Overlay& overlay = *findings_.overlay;
    const callgraph::Graph& graph = overlay.graph;
    const bool down = far == &callgraph::Edge::callee;
    std::vector<EdgeId> edges;
    for (const EdgeId each : down ? graph.calls_of(node) : graph.callers_of(node)) {
      const callgraph::Edge& edge = graph.edges[each];
      // What the kernel did to a function is among its children, and is no call of its code.
      if (edge.origin != Origin::kMember && edge.origin != Origin::kFromCopy &&
          graph.nodes[edge.callee].layer != Layer::kKernel) {
        edges.push_back(each);
      }
    }
    std::ranges::sort(edges, {}, [&](EdgeId each) {
      const analyze::EdgeRun& run = overlay.edges[each];
      return std::tuple(run.seen != analyze::Seen::kTaken, ~run.calls,
                        !graph.is_own(graph.edges[each].*far), each);
    });
    out.number(edges.size());
    edges.resize(std::min(edges.size(), most_edges_));
    out.list(edges, [&](EdgeId each) {
      const callgraph::Edge& edge = graph.edges[each];
      const callgraph::Node& other = graph.nodes[edge.*far];
      const auto ran = callee_of_node_.find(edge.*far);
      const std::string_view how = edge.inlined()                            ? "inlined"
                                   : edge.kind == callgraph::Kind::kTail     ? "tail call"
                                   : edge.kind == callgraph::Kind::kIndirect ? "indirect"
                                                                             : "";
      out.numbers(ran == callee_of_node_.end() ? 0 : ran->second,
                  other.is_set() ? describe_set(edge.*far)
                                 : texts_.number_of(down ? graph.callee_name(edge) : other.name),
                  other.layer, texts_.number_of(std::string(report::state_name(overlay, each))),
                  texts_.number_of(std::string(how)), overlay.edges[each].calls);
    });
  }

  size_t describe_set(NodeId set) {
    size_t& text = set_texts_[set];
    if (text == 0) text = texts_.number_of(report::describe_set(findings_.overlay->graph, set));
    return text;
  }

  const Findings& findings_;
  const analyze::Model& model_;
  size_t most_edges_;  // In one list.
  std::unordered_map<NodeId, CalleeId> callee_of_node_;
  std::unordered_map<NodeId, size_t> set_texts_;
  Texts texts_;
};

}  // namespace

Packer pack_functions(const Findings& findings) { return FunctionPacker(findings).pack(); }

// A scope's threads are in the order of their addresses.
size_t lane_of(const analyze::Scope& scope, const trace::ThreadEvents* thread) {
  return static_cast<size_t>(std::ranges::lower_bound(scope.threads(), thread) -
                             scope.threads().begin());
}

}  // namespace sonde::view
