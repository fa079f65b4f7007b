// Opening perf events, and saying why that was refused.
#pragma once

#include <linux/perf_event.h>
#include <sys/types.h>

#include <string>
#include <vector>

#include "base/file.h"
#include "kernel/sources.h"

namespace sonde::kernel {

// The highest kernel.perf_event_paranoid at which an ordinary user gets each thing.
inline constexpr int kParanoidForUserSpace = 2;
inline constexpr int kParanoidForKernel = 1;
inline constexpr int kParanoidForTracepoints = -1;

// What all events of a session share: the clock, and how a record says whose it is.
perf_event_attr common_attributes();
perf_event_attr attributes_of(const Source& source);

// Leaves errno set if it fails.
Descriptor open_event(const perf_event_attr& attributes, pid_t pid, int cpu);

std::vector<int> online_cpus();

struct Obstacle {
  std::string reason;
  std::string remedy;
};

// For an event that needs kernel.perf_event_paranoid to be at most `paranoid`.
Obstacle explain_refusal(int error, int paranoid);
Obstacle explain_refusal(const Tracefs& tracefs);

}  // namespace sonde::kernel
