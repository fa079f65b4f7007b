#pragma once

#include "view/findings.h"

namespace sonde::view {

// Every callee, with its row and its panel, for page/functions.js.
Packer pack_functions(const Findings& findings);

// The index of its lane.
size_t lane_of(const analyze::Scope& scope, const trace::ThreadEvents* thread);

}  // namespace sonde::view
