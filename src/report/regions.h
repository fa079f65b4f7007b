// The part of the report that is about OpenMP. A trace without regions has none.
#pragma once

#include "analyze/scope.h"
#include "report/fields.h"

namespace sonde::report {

void print_regions(Output& out, const analyze::Scope& scope, size_t most_rows, bool whole_names);
void write_regions(Json& json, const analyze::Scope& scope);

}  // namespace sonde::report
