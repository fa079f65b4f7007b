// The flame graphs' data, for page/trees.js. A tree too large for the page loses its lightest
// paths.
#pragma once

#include "analyze/call_tree.h"
#include "analyze/diff.h"
#include "view/packer.h"

namespace sonde::view {

// From the callers down, and from the callees up.
Packer pack_trees(const analyze::Scope& scope, const analyze::CallTree& tree);

Packer pack_diff(const analyze::Diff& diff, LayerSet layers);

}  // namespace sonde::view
