#pragma once

#include "code/code_map.h"

namespace sonde::code {

// Whether the pointer that an instruction loads or computes is provably used for nothing but calls,
// so that another pointer to the same effect could take its place. The whole module must be
// scanned.
bool is_only_called(const CodeMap& map, const Instruction& load);

}  // namespace sonde::code
