#pragma once

#include <vector>

#include "code/code_map.h"

namespace sonde::code {

// Whether the pointer that an instruction loads or computes is provably used for nothing but calls,
// so that another pointer to the same effect could take its place. The whole module must be
// scanned.
bool is_only_called(const CodeMap& map, const Instruction& load);

// The calls and jumps through such a pointer, if none of them can have got another. Else empty.
std::vector<Instruction> calls_through(const CodeMap& map, const Instruction& load);

}  // namespace sonde::code
