// The parts of a path, as text: it may be one of a board, or of a file that is gone.
#pragma once

#include <string>
#include <string_view>

namespace sonde {

inline std::string_view file_name(std::string_view path) {
  return path.substr(path.rfind('/') + 1);
}

// With its slash. Empty for a bare name.
inline std::string folder_of(std::string_view path) {
  return std::string(path.substr(0, path.rfind('/') + 1));
}

}  // namespace sonde
