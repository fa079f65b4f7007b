// A program's seccomp filter binds the agent too, and may kill for a call that the program never
// makes. So each filter is tried on the agent's calls before it takes effect.
#pragma once

#include <linux/filter.h>

#include <span>
#include <vector>

#include "inject/procfs.h"

namespace sonde::inject {

std::vector<sock_filter> read_filter(const Memory& memory, Machine machine, RunAddress program);

bool filter_admits_agent(std::span<const sock_filter> filter, Machine machine);
// And what it takes to enter a running process, and to leave it.
bool filter_admits_errands(std::span<const sock_filter> filter, Machine machine);
// For an agent that uses the kernel's clock.
bool filter_admits_clock(std::span<const sock_filter> filter, Machine machine);

}  // namespace sonde::inject
