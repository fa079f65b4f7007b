// Gets a recorder running on a board that has only a shell.
#pragma once

#include "record/rsh.h"

namespace sonde::record {

// Returns when the recorder has the other end of `rsh`. Each byte from `signals` is a signal's
// number, and most end the attempt.
void start_recorder(const Target& target, Rsh& rsh, const Descriptor& signals, const Tell& tell);

}  // namespace sonde::record
