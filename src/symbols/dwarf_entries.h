// Walks and reads DWARF's debugging information entries.
#pragma once

#include <elfutils/libdw.h>

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "base/units.h"
#include "symbols/source_position.h"

namespace sonde::symbols {

// The entry that heads each unit with code. Reads nothing below them.
std::vector<Dwarf_Die> compilation_units(Dwarf* dwarf);

// Calls `visit` for each function and each inlined copy in a unit, outer ones first, with the
// entries around it, outermost first.
using CodeVisitor = std::function<void(Dwarf_Die& entry, std::vector<Dwarf_Die>& around)>;
void for_each_code_entry(Dwarf_Die unit, const CodeVisitor& visit);

// Leaves out code that the linker discarded.
std::vector<LinkRange> code_ranges(Dwarf_Die& entry);

// These follow an entry to its abstract origin and to its declaration.
const char* linkage_name(Dwarf_Die& entry);  // May be null.
bool is_wrapper(Dwarf_Die& entry);           // It asks to be seen as its caller's code.
std::optional<SourcePosition> declared_at(Dwarf_Die& entry);

std::optional<SourcePosition> called_at(Dwarf_Die& inlined_copy);

// Makes a path from a unit's line table absolute, if the unit tells how.
std::string source_path(Dwarf_Die& unit, const char* path);

}  // namespace sonde::symbols
