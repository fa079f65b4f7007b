// Where the host keeps its copies of boards' files, so that readers find them later.
//
// A copy is FOLDER/BOARD/PLACE.CONTENT. It has the size and time of the original.
#pragma once

#include <string>
#include <vector>

#include "symbols/module_identity.h"

namespace sonde::symbols {

// Empty if the user has no home.
std::string board_cache_folder();

// The PLACE: a hash of the path, size and time.
std::string place_in_cache(const ModuleIdentity& module);

// Files that may be the module. The caller checks them.
std::vector<std::string> cached_copies(const ModuleIdentity& module);

// Those in `folder`, which is taken literally, that match a shell pattern.
std::vector<std::string> files_matching(const std::string& folder, const std::string& pattern);

}  // namespace sonde::symbols
