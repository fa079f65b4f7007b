// What a trace lacks. Every answer that is drawn from it says so, in whichever format.
#pragma once

#include <string>
#include <vector>

#include "analyze/coverage.h"
#include "report/fields.h"

namespace sonde::report {

// Empty for a complete trace.
std::string incompleteness(const trace::Contents& contents);
// That, and all else that it lacks, a sentence each.
std::vector<std::string> all_caveats(const trace::Contents& contents);
std::string signal_name(int signal);
std::string describe_thread(const trace::Thread& thread);

// Text has them at its top, where `| head` keeps them. For CSV they go to standard error. A
// document in JSON only gets the warning that the trace is incomplete.
void print_caveats(Output& out, Format format, const trace::Contents& contents);
// `complete`, `lost_events`, `skipped_functions`, `layers` and `notes`.
void write_caveats(Json& json, const trace::Contents& contents, bool with_asides = false);

void print_open_stacks(Output& out, const analyze::Scope& scope, bool all);
void write_open_stacks(Json& json, const analyze::Scope& scope);

}  // namespace sonde::report
