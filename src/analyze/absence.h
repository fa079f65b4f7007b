#pragma once

#include <string>

#include "analyze/model.h"

namespace sonde::analyze {

// Why the trace has no call of that name: it was never called, excluded, skipped or inlined, its
// layer was not recorded, or another name was meant.
std::string explain_absence(const Model& model, const std::string& name);

// In the program and the libraries that were traced inside. It reads all of their debug data.
std::vector<symbols::InlinedCopy> inlined_copies(const Model& model,
                                                 const symbols::NamePattern& pattern);

}  // namespace sonde::analyze
