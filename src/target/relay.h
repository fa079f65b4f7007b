// The process on a board that holds the link. The recorder is its child, and sees plain pipes, as
// does the program: so a capture runs there just as it does on the host.
#pragma once

#include <functional>

#include "base/file.h"

namespace sonde::target {

// Takes standard input and output for the link, and returns when that is closed or lost. Returns in
// the child too, after `recorder` has. That gets the streams from and to the host, and has the
// program's as its standard ones.
void relay(const std::function<void(Descriptor, Descriptor)>& recorder);

}  // namespace sonde::target
