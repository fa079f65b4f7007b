// Chooses and places the probes of system calls.
#pragma once

#include <vector>

#include "code/syscall_sites.h"
#include "patch/layout.h"
#include "patch/planner.h"
#include "patch/probes.h"

namespace sonde::patch {

// Scans what more the sites need, finishes the map, and gives the sites by address.
std::vector<code::SyscallSite> find_syscalls(code::CodeMap& map, const Options& options);

// Comes before any move. Freezes the code that must stay as it is.
void choose_syscalls(Layout& layout, const std::vector<code::SyscallSite>& sites,
                     const Options& options, Probes& probes, Result& result);

// Comes after the entries are placed.
void place_syscalls(Layout& layout, Probes& probes, Result& result);

}  // namespace sonde::patch
