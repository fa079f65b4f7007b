#pragma once

#include "agent/threads.h"

#pragma GCC visibility push(hidden)
namespace sonde::agent {

// Measures what a probe adds, on this CPU and with the real code, and tells the recorder. Only
// inside a Pause.
// While this is set, the probes of system calls act as around a read, whatever the registers hold.
extern bool is_calibrating;

void report_probe_cost(Thread& thread);

}  // namespace sonde::agent
#pragma GCC visibility pop
