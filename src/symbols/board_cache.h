// Where the host keeps its copies of boards' files, so that readers find them later.
//
// A copy is FOLDER/_BOARD/PLACE.CONTENT. It has the size and time of the original.
#pragma once

#include <string>
#include <vector>

#include "symbols/module_identity.h"

namespace sonde::symbols {

// The folder of that name in sonde's part of the user's cache. Empty if the user has no home.
std::string cache_folder(std::string_view name);
inline std::string board_cache_folder() { return cache_folder("boards"); }

// The PLACE: a hash of the path, size and time.
std::string place_in_cache(const ModuleIdentity& module);

// Closed if there is none.
Descriptor open_board_copy(const ModuleIdentity& module);

// Part of the name of every copy, even of one that is only in memory.
inline constexpr std::string_view kMarkOfCopies = "/sonde/boards/_";
// The paths that such a file holds are the board's, and must not be looked up here.
bool is_board_copy(const Descriptor& file);

// Those in `folder`, which is taken literally, that match a shell pattern.
std::vector<std::string> files_matching(const std::string& folder, const std::string& pattern);

}  // namespace sonde::symbols
