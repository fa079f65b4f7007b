#pragma once

#include "agent/threads.h"

#pragma GCC visibility push(hidden)
namespace sonde::agent {

// Measures what a probe adds, on this CPU and with the real code, and tells the recorder. Only
// inside a Pause.
void report_probe_cost(Thread& thread);

}  // namespace sonde::agent
#pragma GCC visibility pop
