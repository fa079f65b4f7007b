#pragma once

#include "analyze/profile.h"
#include "report/output.h"

namespace sonde::report {

// A table for each layer; or, for the rows of a function, all that is known of them.
void print_profile(Output& out, const analyze::Scope& scope, const analyze::Profile& profile,
                   size_t most_rows, bool whole_names);

}  // namespace sonde::report
