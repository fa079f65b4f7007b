// Lengths of time, as users write and read them.
#pragma once

#include <string>
#include <string_view>

#include "base/units.h"

namespace sonde {

// `500us`, `500µs`, `0.5 ms`, `2s`, `1min`, `1h`. Throws a UsageError.
Nanos parse_duration(std::string_view text);

// Three digits and a unit: "944 µs", "1.44 ms".
std::string format_duration(uint64_t nanoseconds);

}  // namespace sonde
