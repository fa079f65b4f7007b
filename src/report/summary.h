// The few lines with which a recording ends.
#pragma once

#include <string>

#include "report/output.h"
#include "trace/contents.h"

namespace sonde::report {

void print_summary(Output& out, const trace::Contents& contents, const std::string& path);

}  // namespace sonde::report
