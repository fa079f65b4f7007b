#pragma once

#include "abi/ledger.h"

#pragma GCC visibility push(hidden)
extern "C" sonde::abi::Ledger sonde_ledger;

namespace sonde::agent {

// For an agent that has its data, and a thread that has a thread pointer.
bool start_recording(uintptr_t segment, uint32_t cookie);

}  // namespace sonde::agent
#pragma GCC visibility pop
