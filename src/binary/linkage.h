// What a module asks of the dynamic loader, and what it offers. Names point into the module.
#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "base/units.h"

namespace sonde::binary {

struct DynamicSymbol {
  std::string_view name;
  std::string_view version;  // May be empty.
  LinkAddress address;       // 0 unless the module defines it.
  bool is_data = false;
  bool weak = false;
  bool hidden_version = false;  // Only a reference that names its version gets it.
};

// A word that is filled with an address when the module is loaded.
struct Fixup {
  LinkAddress place;
  uint32_t symbol = 0;  // An index into Linkage::symbols. Without one, `target` is in the module.
  LinkAddress target;
  bool is_slot = false;  // It is the linker's, and no variable of the program.
};

struct Linkage {
  std::string_view soname;
  std::string_view rpath;
  std::string_view runpath;
  std::vector<std::string_view> needed;
  std::vector<DynamicSymbol> symbols;  // The first is blank.
  std::vector<Fixup> fixups;           // By place. For an ifunc, the target is its resolver.
};

}  // namespace sonde::binary
