// Call sites and their return stubs.
//
// A site is a return address together with the thunk that was called. To see a return, the agent
// replaces the return address by that of the site's stub, which stands for it for good. There is no
// list of saved addresses to go stale, so exceptions, longjmp and fibers need no care. Sites are
// claimed on first use, without a lock or a system call, and more are made when they run out.
#pragma once

#include <stdint.h>

#include "agent/requests.h"
#include "agent/system.h"

#pragma GCC visibility push(hidden)
namespace sonde::agent {

struct alignas(kStubSize) Site {
  uintptr_t return_address;
  uintptr_t resume;
  uintptr_t next;   // Where the probe goes on: the stub, or straight to `resume`.
  uintptr_t claim;  // Of an entry, without its payload. 0 if the call is not recorded.
};

void start_sites();
void reserve_sites(Pause& pause, uint32_t count);
void place_stubs(uintptr_t begin, uintptr_t end);
// At the end of a recording, while no other thread runs. The next has each site defined again, and
// gives it the stub that it had.
void retire_sites();
uint32_t sites_claimed();
void forget_sites_in(uintptr_t begin, uintptr_t end);

}  // namespace sonde::agent
#pragma GCC visibility pop
