// What the names of library calls, system calls and kernel events tell of them.
#pragma once

#include <string_view>

#include "analyze/model.h"

namespace sonde::analyze {

enum class Nature : uint8_t {
  kWork,
  kLock,   // Also a condition, a semaphore, a barrier or a join.
  kSleep,  // Until a time or a signal.
  kPoll,   // For input to arrive.
  kInput,
  kOutput,  // And all other work on files.
  kBlocking,
  kPreemption,
  kInterrupt,
  kFault,
  kWakeUp,
};

Nature nature_of(const Callee& callee);

// Whether the kernel layer always records events of this name, when it is complete.
bool is_kernel_event(std::string_view name);
// `malloc` and its kin, which libraries call on the program's behalf.
bool is_allocator(std::string_view name);
// Whether a library function is known to call no allocator.
bool never_allocates(std::string_view name);

}  // namespace sonde::analyze
