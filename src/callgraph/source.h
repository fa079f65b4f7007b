// Adds to a graph what a module's debug data says of lines and inlining.
#pragma once

#include <elfutils/libdw.h>

#include <vector>

#include "callgraph/uses.h"

namespace sonde::callgraph {

// The nodes of one image's functions, which lie together.
struct ImageNodes {
  uint32_t image = 0;
  Layer layer = Layer::kUser;
  NodeId first = 0;
  size_t count = 0;
};

// `uses` are all of that image's. They get their lines, and are joined by the edges to and from
// each inlined copy.
void add_source(Graph& graph, const ImageNodes& own, Dwarf* dwarf, std::vector<Use>& uses);

}  // namespace sonde::callgraph
