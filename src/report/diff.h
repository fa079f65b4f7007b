#pragma once

#include <string>

#include "analyze/diff.h"
#include "report/report.h"

namespace sonde::report {

struct DiffOptions {
  analyze::Both<std::string> paths;
  std::optional<size_t> top;  // Rows in each table.
};

// The one word for a row: of its own time if that changed.
std::string_view diff_status(const analyze::DiffRow& row);

void print_diff(Output& out, analyze::Both<const analyze::Model*> models,
                const analyze::Filter& filter, View view, const DiffOptions& options);

}  // namespace sonde::report
