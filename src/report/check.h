#pragma once

#include <string>
#include <vector>

#include "analyze/check.h"
#include "report/report.h"

namespace sonde::report {

// `file` is for the next command, and empty for the default.
void print_check(Output& out, const analyze::Scope& scope, View view,
                 const std::vector<analyze::Judgement>& judgements, std::string_view file);

// A test case for each budget: a failure if it is broken, and an error if it could not be judged.
void write_junit(Output& out, const analyze::Model& model,
                 const std::vector<analyze::Judgement>& judgements);
// For when there is no trace to judge them on.
void write_junit(Output& out, const std::vector<analyze::Budget>& budgets, std::string_view error);

}  // namespace sonde::report
