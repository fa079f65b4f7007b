// Finds, for each probe, the move that disturbs the program least.
#pragma once

#include <span>

#include "patch/layout.h"

namespace sonde::patch {

// Where the probe of the function that starts there goes: past a landing mark, which stays.
LinkAddress probe_point(const code::CodeMap& map, LinkAddress entry);

// Moves the instruction at each function's probe point, where that can be done.
void place_entries(Layout& layout, std::span<const LinkAddress> entries);

// Moves the code around a system call and, only if it must, the instruction too.
void place_syscall(Layout& layout, LinkAddress site, bool comes_back);

}  // namespace sonde::patch
