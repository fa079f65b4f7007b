// For suggesting what the user meant.
#pragma once

#include <cstddef>
#include <string_view>

namespace sonde {

// Counts insertions, deletions, replacements and swaps of neighbours.
size_t edit_distance(std::string_view a, std::string_view b);

}  // namespace sonde
