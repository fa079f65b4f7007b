#pragma once

#include <string>

#include "report/report.h"

namespace sonde::report {

struct WhyOptions {
  std::optional<Nanos> over;
  std::optional<size_t> top;  // Calls of each function.
  std::string file;           // For the next command; empty for the default.
};

void print_why(Output& out, const analyze::Scope& scope, View view, const WhyOptions& options);

}  // namespace sonde::report
