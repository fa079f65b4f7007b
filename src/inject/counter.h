// The CPU's counter, which the agent reads too.
#pragma once

#include "base/units.h"

namespace sonde::inject {

// False if the CPU has none, the kernel keeps it from us, or it stands still.
bool counter_is_usable();

Ticks read_counter();

}  // namespace sonde::inject
