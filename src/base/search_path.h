#pragma once

#include <fmt/core.h>

#include <cstdlib>
#include <string>
#include <vector>

#include "base/text.h"

namespace sonde {

// Where a shell would look for a program of that name, in order.
inline std::vector<std::string> places_on_path(std::string_view name) {
  const char* const folders = std::getenv("PATH");
  std::vector<std::string> places;
  for (const std::string_view folder : split(folders != nullptr ? folders : "/bin:/usr/bin", ':')) {
    places.push_back(fmt::format("{}/{}", folder.empty() ? "." : folder, name));
  }
  return places;
}

}  // namespace sonde
