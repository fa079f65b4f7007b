// A static call graph, with what some traces say of each part of it.
#pragma once

#include <functional>
#include <vector>

#include "analyze/scope.h"
#include "analyze/site_counts.h"
#include "callgraph/graph.h"

namespace sonde::analyze {

// What several traces say together is the greatest of what each says.
enum class Seen : uint8_t {
  kNotLoaded,  // No trace has its module.
  kNever,
  kUnknown,
  kTaken,
};

struct EdgeRun {
  Seen seen = Seen::kNotLoaded;
  bool counted = false;  // A call can be known to have run, and not how often.
  bool timed = false;
  bool estimated = false;
  uint64_t calls = 0;
  uint64_t ns = 0;  // Counts each moment once, also in a recursion.

  [[nodiscard]] std::optional<uint64_t> known_calls() const {
    return counted || seen == Seen::kNever ? std::optional(calls) : std::nullopt;
  }
};

struct Overlay {
  struct Trace {
    const Scope* scope = nullptr;
    std::vector<callgraph::NodeId> node_of_callee;
  };

  callgraph::Graph graph;
  std::vector<Trace> traces;
  std::vector<EdgeRun> edges;
  std::vector<Seen> sites;
  std::vector<Seen> nodes;
  std::vector<bool> unwatched;  // For each node: a trace would not show all of its calls.

  [[nodiscard]] bool has_traces() const { return !traces.empty(); }
};

// For one trace that is being played anyway: its counts, with callees as their parents. It is asked
// once the graph is built. The edges then have no times.
using KnownCounts = std::function<std::vector<SiteCount>()>;

// Adds the traces' modules to the request's files. Throws if one that was traced has changed.
Overlay make_overlay(callgraph::Request request, const std::vector<const Scope*>& traces,
                     const KnownCounts& known_counts = {});

}  // namespace sonde::analyze
