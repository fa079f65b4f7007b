// A program's seccomp filter binds the agent too, and may kill for a call that the program never
// makes. So each filter is tried on the agent's calls before it takes effect.
#pragma once

#include <linux/filter.h>

#include <span>

namespace sonde::inject {

bool filter_admits_agent(std::span<const sock_filter> filter);

}  // namespace sonde::inject
