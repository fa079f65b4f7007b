// A capture on a board, whose trace goes to the host.
#pragma once

#include "target/host.h"

namespace sonde::target {

// Returns once the host has all of the trace but its end.
trace::End record(const remote::Record& order, Host& host);

}  // namespace sonde::target
