// The folders of /proc that list processes, threads or descriptors.
#pragma once

#include <string>
#include <vector>

namespace sonde {

// The entries whose names are numbers. None if the folder is gone.
std::vector<int> numbered_entries(const std::string& path);

}  // namespace sonde
