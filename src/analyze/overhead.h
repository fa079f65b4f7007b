// How much of a run the probes took, without replaying it: `record` says so before it exits.
#pragma once

#include <string>
#include <vector>

#include "trace/reader.h"

namespace sonde::analyze {

// Of the run's length, on the thread or the CPUs that had most to do.
double share_of_probes(const trace::Contents& contents);

// Of an entry or an exit, with and without the clock.
double mean_probe_ns(const trace::Contents& contents);

struct BusiestFunctions {
  std::vector<std::string> names;  // As --skip takes them.
  double share = 0;                // Of all calls.
};

// The few that are called most, by a sample of the events.
BusiestFunctions busiest_functions(const trace::Reader& reader);

}  // namespace sonde::analyze
