#pragma once

#include "report/diff.h"

namespace sonde::report {

void print_diff_text(Output& out, const analyze::Diff& diff, const analyze::Filter& filter,
                     View view, const DiffOptions& options);

}  // namespace sonde::report
