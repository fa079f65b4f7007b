// Sends a new program through the agent's start, as abi::Bootstrap describes.
#pragma once

#include <sys/types.h>

#include "inject/agent_image.h"
#include "inject/apply.h"
#include "inject/procfs.h"

namespace sonde::inject {

// The executable segment that a mapping of its file holds. Under READ_IMPLIES_EXEC, the mapping may
// begin with other segments.
std::optional<CodeSegment> segment_in(const abi::Plan& plan, const MemoryArea& area);

// Finds unused, executable bytes: after the last of the segments that leaves enough, or else at the
// end of the vDSO.
RunAddress spare_code(const Memory& memory, std::span<const CodeSegment> segments,
                      std::span<const MemoryArea> areas, size_t size);

// For a process that is stopped at its exec. It needs nothing more from us, so it survives our
// death at any moment. Only a 64-bit agent can be given an address.
void divert_to_agent(pid_t pid, const Memory& memory, const AgentImage& agent, RunAddress place,
                     const Segment& mailbox, std::optional<RunAddress> agent_address);

}  // namespace sonde::inject
