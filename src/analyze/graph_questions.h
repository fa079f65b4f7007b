// What can be asked of a graph besides its shape.
#pragma once

#include "analyze/overlay.h"
#include "callgraph/search.h"

namespace sonde::analyze {

struct CallPath {
  callgraph::Nodes nodes;
  callgraph::Edges edges;  // One fewer. kNone where only the trace's nesting joins two nodes.
  Seen seen = Seen::kUnknown;
  uint64_t calls = 0;  // Of its last node, along it.
  bool possible = false;
};

struct Reach {
  enum class Verdict : uint8_t { kYes, kPossibly, kUnknown, kNo };
  Verdict verdict = Verdict::kNo;
  std::vector<CallPath> paths;  // Those that ran, and then the shortest.
  bool more = false;
  bool tree_has_all_paths = true;  // If not, the calls along a path may be too few.
  // Where the code that the start surely reaches goes on unseen:
  uint64_t indirect_sites = 0;
  callgraph::Nodes missing;
  callgraph::Nodes hiding_syscalls;  // Only if a system call is asked for.
};

Reach find_paths(const Overlay& overlay, const callgraph::Nodes& starts,
                 const callgraph::Nodes& goals, size_t most);

struct Cycle {
  callgraph::Nodes nodes;
  callgraph::Edges edges;
  callgraph::Edges example;    // The shortest way from its first function back to that.
  Seen seen = Seen::kUnknown;  // Whether the edges that ran close a cycle in it.
};

// Over the edges that are certain or were seen. With `own_only`, none in the system's libraries.
std::vector<Cycle> find_recursion(const Overlay& overlay, const callgraph::Nodes& starts,
                                  bool own_only);

struct Shares {
  uint64_t ran = 0;
  uint64_t never = 0;
  uint64_t unknown = 0;

  void add(Seen seen) { ++(seen == Seen::kTaken ? ran : seen == Seen::kNever ? never : unknown); }
  [[nodiscard]] uint64_t all() const { return ran + never + unknown; }
};

struct FileCoverage {
  std::string file;  // Without debug data, what the symbol table says, or else the module.
  Shares functions;
  Shares sites;
};

struct RunCoverage {
  FileCoverage total;
  std::vector<FileCoverage> files;  // By name.
  callgraph::Nodes never_run;       // By file and line.
  callgraph::Edges never_taken;     // Those with a site that never ran; first if the caller did.
};

// Of the user's own functions among those given.
RunCoverage measure_coverage(const Overlay& overlay, const callgraph::Nodes& functions);

}  // namespace sonde::analyze
