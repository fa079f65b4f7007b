// Sends a new program through the agent's start, as abi::Bootstrap describes.
#pragma once

#include <sys/types.h>

#include "inject/agent_image.h"
#include "inject/procfs.h"

namespace sonde::inject {

// The part of some unused, executable bytes that the bootstrap would take. Empty if it does not
// fit.
RunRange bootstrap_place(const AgentImage& agent, RunRange unused);

// For a process that is stopped at its exec. It needs nothing more from us, so it survives our
// death at any moment.
void divert_to_agent(pid_t pid, const Memory& memory, const AgentImage& agent, RunAddress place,
                     const Segment& mailbox);

}  // namespace sonde::inject
