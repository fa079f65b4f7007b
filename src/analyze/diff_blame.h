// Which functions the changes in time are due to, and what each caller inherits.
#pragma once

#include "analyze/diff.h"
#include "analyze/diff_paths.h"

namespace sonde::analyze {

// Takes `diff.rows` by match and with their verdicts. Adds their totals, effects and culprits, and
// the layers' growth. Only the chosen nodes count.
void assign_blame(const std::vector<JointNode>& nodes, Diff& diff);

}  // namespace sonde::analyze
