// Someone to run the program as.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace sonde::inject {

struct User {
  uint32_t uid = 0;
  uint32_t gid = 0;
  std::vector<uint32_t> groups;
  std::vector<std::string> environment;  // NAME=VALUE to set, or NAME to remove.
};

}  // namespace sonde::inject
