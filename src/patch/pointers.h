// Calls into a library through pointers. A pointer must stay what the loader made it, so such a
// call is caught where it arrives: by a probe at the entry of the library's function.
#pragma once

#include <string_view>
#include <vector>

#include "patch/backend.h"
#include "patch/planner.h"

namespace sonde::patch {

// An exported name that traced code holds a pointer to.
struct Pointee {
  std::string_view name;
  std::vector<LinkAddress> entries;  // Several for an ifunc, or for a name with several versions.
  bool complete = true;              // The pointer can lead nowhere else.
};

// Finds them, and scans all that may branch into the code near their entries.
std::vector<Pointee> find_pointees(code::CodeMap& map, const Backend& backend,
                                   const Options& options);

// Adds them to the result's list, and their probes to those of the wrappers. Gives the entries.
std::vector<LinkAddress> choose_pointees(const code::CodeMap& map,
                                         const std::vector<Pointee>& pointees, Probes& probes,
                                         Result& result);

}  // namespace sonde::patch
