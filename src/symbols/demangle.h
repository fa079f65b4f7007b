// libiberty's demanglers, made safe for the names in any file.
#pragma once

#include <optional>
#include <string>

namespace sonde::symbols {

// Each gives nothing for a symbol that is not of its language, or would cost too much.
std::optional<std::string> demangle_cpp(const std::string& symbol);   // Without a return type.
std::optional<std::string> demangle_rust(const std::string& symbol);  // Without hashes.

}  // namespace sonde::symbols
