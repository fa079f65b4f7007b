// The parts of injection that each CPU does in its own way.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <vector>

#include "base/units.h"
#include "inject/procfs.h"

namespace sonde::inject {

// The counter that the agent reads.
Ticks read_counter();

size_t bootstrap_size();

struct Bootstrap {
  RunAddress place;  // bootstrap_size() unused, executable bytes.
  int agent_segment = 0;
  int mailbox_segment = 0;
  uint64_t cookie = 0;
};

// Makes a process that is stopped at its exec load the agent, and then start as it would have. It
// needs nothing more from us, so it survives our death at any moment.
void divert_to_agent(pid_t pid, const Memory& memory, const Bootstrap& bootstrap);

// A system call of the agent's, as a seccomp filter would see it.
struct AgentSyscall {
  int number = 0;
  std::vector<uint64_t> arguments;
  bool may_fail = false;
};

uint32_t audit_arch();
std::vector<AgentSyscall> agent_syscalls();

}  // namespace sonde::inject
