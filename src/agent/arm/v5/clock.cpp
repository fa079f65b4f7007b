#include "agent/system.h"

// For probes.S. These CPUs mostly have no counter, so the kernel's clock needs a fast path too.
extern "C" uint64_t sonde_read_clock() { return sonde::agent::read_clock(); }
