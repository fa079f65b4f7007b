// Sees signal handlers begin and return.
//
// A handler's return is a system call, but its trampoline may not be patched: unwinders know it by
// its bytes. Nor need the handler be traced. So the kernel is given a wrapper in its place. Like a
// return stub, a wrapper stands for one handler for good, so there is no table of signals that a
// race or a vfork child could spoil. The program never sees a wrapper's address.
#pragma once

#include <stdint.h>

#pragma GCC visibility push(hidden)
namespace sonde::agent {

// Around rt_sigaction. The first returns false if the handler's returns will not be seen.
bool before_sigaction(uintptr_t signal, uintptr_t action, bool may_write);
void after_sigaction(uintptr_t action, bool may_write, uintptr_t old_action);

// For the handlers of a running process. `signals` has a bit for each, from signal 1.
void wrap_handlers(uint64_t signals, bool wrap);

// abi::SiteFlags, if a wrapper's handler returns there; otherwise 0.
uint32_t flags_of_handler(uintptr_t return_address);

}  // namespace sonde::agent
#pragma GCC visibility pop
