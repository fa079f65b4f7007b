// What the code shows about each function, beyond what symbols and unwind tables say.
#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "code/code_map.h"

namespace sonde::patch {

struct Role {
  uint32_t owner = 0;        // Itself, unless it is only a part of another function.
  std::string_view barred;   // Why it must not have a probe.
  std::string_view untimed;  // Why its return must not be redirected.
  bool frozen = false;       // Not a byte of it may change.
};

// One for each of the map's functions. The whole module must be scanned.
std::vector<Role> find_roles(const code::CodeMap& map);

// Why the return from a function of this name must not be redirected; empty if it may be.
std::string_view untimed_by_name(std::string_view name);

// Code without a probe cannot take back a redirected return. So if that at `address` acts on its
// return address, the functions that jump to it must leave theirs alone.
void spare_tail_callers(const code::CodeMap& map, LinkAddress address, std::vector<Role>& roles);

}  // namespace sonde::patch
