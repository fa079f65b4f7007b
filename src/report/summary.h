// The few lines with which a recording ends.
#pragma once

#include <string>

#include "report/output.h"
#include "trace/reader.h"

namespace sonde::report {

void print_summary(Output& out, const trace::Contents& contents, const std::string& path);

// If the probes took over a third of the run, says so, and what would make them cheaper.
void print_overhead(Output& out, const trace::Reader& reader);

}  // namespace sonde::report
