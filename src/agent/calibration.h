#pragma once

#include "agent/threads.h"

#pragma GCC visibility push(hidden)
namespace sonde::agent {

// The probes that are being measured. Those of system calls then act as around a read, whatever the
// registers hold, and for bare calls a new site is bare at once.
extern abi::Probes calibrating;

// Measures what a probe adds, on this CPU and with the real code, and tells the recorder. Only
// inside a Pause.
void report_probe_cost(Thread& thread);

}  // namespace sonde::agent
#pragma GCC visibility pop
