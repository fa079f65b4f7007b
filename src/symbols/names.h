// Turns symbols into the names that users read.
#pragma once

#include <string>
#include <string_view>

#include "base/units.h"

namespace sonde::symbols {

// Demangles C++ and Rust and shortens the result: `_Z1fi.isra.0` gives `f(int).isra.0`. Any other
// symbol, also a malformed or monstrous one, comes back as it is. Not escaped for terminals.
std::string readable_name(std::string_view symbol);

// What a function without a symbol is called: `libz.so.1+0x1234`.
std::string name_by_address(std::string_view module_path, LinkAddress address);

}  // namespace sonde::symbols
