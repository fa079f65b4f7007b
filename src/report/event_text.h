#pragma once

#include <string>

#include "analyze/flow.h"

namespace sonde::report {

// "ENOENT" for a system call's result of -2; empty if the result is no error.
std::string error_name(int64_t result);
// Empty for a call that simply returned.
std::string_view ending_name(calls::Ending ending);

// An event as a flow shows it, not yet escaped: `write(out.ppm, 4096) = 4096`. It leaves out
// the addresses of faults, which differ each time and would keep repeats from folding.
std::string describe_event(const analyze::Model& model, const analyze::FlowEvent& event);

}  // namespace sonde::report
