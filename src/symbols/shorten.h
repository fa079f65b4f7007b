#pragma once

#include <string>
#include <string_view>

namespace sonde::symbols {

// Takes out of a demangled C++ name what its author did not write: ABI tags, inline namespaces and
// default template arguments. Only true defaults go, so that overloads stay apart.
std::string shorten_cpp(std::string_view name);

}  // namespace sonde::symbols
