#pragma once

#include <elfutils/libdw.h>

#include <vector>

#include "symbols/name_pattern.h"
#include "symbols/source_position.h"

namespace sonde::symbols {

// Every place that a function was inlined into, sorted and each once.
std::vector<InlinedCopy> find_inlined_copies(Dwarf* dwarf, const NamePattern& function);

}  // namespace sonde::symbols
