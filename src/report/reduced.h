// What answers say of a reduced trace.
#pragma once

#include <string>
#include <vector>

#include "analyze/model.h"
#include "report/fields.h"
#include "report/output.h"

namespace sonde::report {

// Empty unless it is reduced.
std::vector<std::string> reduction_caveats(const trace::Contents& contents);
// `reduced`, and if it is, `reduction`.
void write_reduction(Json& json, const trace::Contents& contents);

// For `info`: the times whose events were kept.
void print_stretches(Output& out, const analyze::Model& model, bool all);
void write_stretches(Json& json, const analyze::Model& model);

}  // namespace sonde::report
