// Joins our standard input, output and error to those of a program on a board.
//
// They are shared with other processes, so they must stay blocking, and the link must not wait for
// them. Hence a thread for each, which copies to or from a pipe.
#pragma once

#include <thread>
#include <vector>

#include "record/target.h"
#include "remote/mux.h"

namespace sonde::record {

// Whether standard output and error are the same file.
bool are_outputs_joined();

// As remote::Record has them. Ask before connecting.
uint32_t closed_streams();

// The threads end once the mux has closed its ends of the pipes.
std::vector<std::jthread> connect_standard_streams(remote::Mux& mux, const Tell& tell);

}  // namespace sonde::record
