// Calls that are recorded without reading the clock, for --timing adaptive and none.
//
// The recorder decides which sites go *bare*, by changing the claim that the agent keeps for them.
// Their records still get a time in two cases.
//
// One is a *sample*: a short run of a thread's records, at random distances, from which a reader
// estimates the rest. A thread that is leisurely is in one sample after the other. So a function
// that was tiny and has turned slow is timed again from the next interrupt on.
//
// The other is that the kernel has run. Its events are merged with the thread's by their times, so
// the first record after one must have a time, and then all that follow it need none. A system call
// has probes of its own. For an interrupt or a fault, the agent leaves a *mark* in the CPU that the
// return from the kernel wipes out, if the CPU has such a thing.
#pragma once

#include "agent/threads.h"

#pragma GCC visibility push(hidden)
namespace sonde::agent {

extern uint32_t sample_size;      // As in abi::Mailbox.
extern uint32_t leisurely_ticks;  // For each record.

// Whether the thread's next record may be bare. probes.S comes here only when it cannot tell.
bool may_spare_clock(Thread& thread);

// Tries it: an emulator may keep the mark, and so does a CPU that leaves the kernel in another way.
bool kernel_wipes_mark();

}  // namespace sonde::agent
#pragma GCC visibility pop
