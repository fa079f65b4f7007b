// What has a symbol or an FDE like a function, but is none. The whole module must be scanned.
#pragma once

#include <cstdint>
#include <vector>

#include "code/code_map.h"

namespace sonde::code {

// For each of the map's functions: itself, unless it is only a cold part of another.
std::vector<uint32_t> find_owners(const CodeMap& map);

// Whether it stands in for an indirect branch or a return.
bool is_retpoline(const CodeMap& map, const binary::Function& function);

}  // namespace sonde::code
