#pragma once

#include "view/findings.h"

namespace sonde::view {

// All that is not packed, as JSON: the run, its caveats, and the causes of slow calls.
// page/summary.js has its shape.
std::string summary_of(const Request& request, const Findings& findings);

}  // namespace sonde::view
