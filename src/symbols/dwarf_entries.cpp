#include "symbols/dwarf_entries.h"

#include <dwarf.h>

#include <cstring>

namespace sonde::symbols {
namespace {

// Skipping an entry costs its whole subtree, so unbounded nesting would take quadratic time.
constexpr size_t kDeepestNesting = 256;

bool may_hold_code(int tag) {
  switch (tag) {
    case DW_TAG_subprogram:
    case DW_TAG_inlined_subroutine:
    case DW_TAG_lexical_block:
    case DW_TAG_try_block:
    case DW_TAG_catch_block:
    case DW_TAG_namespace:
    case DW_TAG_module:
    case DW_TAG_class_type:
    case DW_TAG_structure_type:
    case DW_TAG_union_type:
      return true;
    default:
      return false;
  }
}

void walk(std::vector<Dwarf_Die>& around, const CodeVisitor& visit) {
  Dwarf_Die entry;
  if (around.size() > kDeepestNesting || dwarf_child(&around.back(), &entry) != 0) return;
  do {
    const int tag = dwarf_tag(&entry);
    if (!may_hold_code(tag)) continue;
    if (tag == DW_TAG_subprogram && dwarf_hasattr(&entry, DW_AT_declaration) != 0) continue;
    if (tag == DW_TAG_subprogram || tag == DW_TAG_inlined_subroutine) visit(entry, around);
    around.push_back(entry);
    walk(around, visit);
    around.pop_back();
  } while (dwarf_siblingof(&entry, &entry) == 0);
}

// dwarf_decl_file() would do, but older ones take file 0 for none, and clang numbers from 0.
std::optional<SourcePosition> position(Dwarf_Die& entry, unsigned file_name, unsigned line_name) {
  Dwarf_Attribute attribute;
  Dwarf_Word line = 0;
  Dwarf_Word index = 0;
  if (dwarf_formudata(dwarf_attr_integrate(&entry, line_name, &attribute), &line) != 0 ||
      dwarf_formudata(dwarf_attr_integrate(&entry, file_name, &attribute), &index) != 0) {
    return std::nullopt;
  }
  // The index is into the table of the unit that has the attribute, which LTO makes another one.
  Dwarf_Die unit;
  Dwarf_Files* files = nullptr;
  size_t count = 0;
  if (dwarf_cu_die(attribute.cu, &unit, nullptr, nullptr, nullptr, nullptr, nullptr, nullptr) ==
          nullptr ||
      dwarf_getsrcfiles(&unit, &files, &count) != 0 || index >= count) {
    return std::nullopt;
  }
  const char* path = dwarf_filesrc(files, index, nullptr, nullptr);
  if (path == nullptr || std::strcmp(path, "???") == 0) return std::nullopt;
  return SourcePosition{source_path(unit, path), static_cast<uint32_t>(line)};
}

}  // namespace

std::vector<Dwarf_Die> compilation_units(Dwarf* dwarf) {
  std::vector<Dwarf_Die> units;
  Dwarf_CU* unit = nullptr;
  uint8_t type = 0;
  Dwarf_Die entry;
  while (dwarf_get_units(dwarf, unit, &unit, nullptr, &type, &entry, nullptr) == 0) {
    if (type == DW_UT_compile || type == DW_UT_skeleton) units.push_back(entry);
  }
  return units;
}

void for_each_code_entry(Dwarf_Die unit, const CodeVisitor& visit) {
  // With -gsplit-dwarf the entries are in a .dwo file, which libdw finds and checks.
  uint8_t type = 0;
  Dwarf_Die split;
  if (dwarf_cu_info(unit.cu, nullptr, &type, nullptr, &split, nullptr, nullptr, nullptr) == 0 &&
      type == DW_UT_skeleton && split.addr != nullptr) {
    unit = split;
  }
  std::vector<Dwarf_Die> around = {unit};
  walk(around, visit);
}

std::vector<LinkRange> code_ranges(Dwarf_Die& entry) {
  std::vector<LinkRange> ranges;
  Dwarf_Addr base = 0;
  Dwarf_Addr begin = 0;
  Dwarf_Addr end = 0;
  for (ptrdiff_t next = 0; (next = dwarf_ranges(&entry, next, &base, &begin, &end)) > 0;) {
    // Linkers move discarded code to 0, 1 or -1.
    if (begin > 1 && begin < end) ranges.push_back({{begin}, {end}});
  }
  return ranges;
}

const char* linkage_name(Dwarf_Die& entry) {
  Dwarf_Attribute attribute;
  for (const unsigned name : {DW_AT_linkage_name, DW_AT_MIPS_linkage_name}) {
    if (const char* text = dwarf_formstring(dwarf_attr_integrate(&entry, name, &attribute))) {
      return text;
    }
  }
  return nullptr;
}

// gcc calls the body of a lambda artificial too, but that has a `this`.
bool is_wrapper(Dwarf_Die& entry) {
  return dwarf_hasattr_integrate(&entry, DW_AT_artificial) != 0 &&
         dwarf_hasattr_integrate(&entry, DW_AT_object_pointer) == 0;
}

std::optional<SourcePosition> declared_at(Dwarf_Die& entry) {
  return position(entry, DW_AT_decl_file, DW_AT_decl_line);
}

std::optional<SourcePosition> called_at(Dwarf_Die& inlined_copy) {
  return position(inlined_copy, DW_AT_call_file, DW_AT_call_line);
}

std::string source_path(Dwarf_Die& unit, const char* path) {
  Dwarf_Attribute attribute;
  const char* folder = dwarf_formstring(dwarf_attr_integrate(&unit, DW_AT_comp_dir, &attribute));
  if (path[0] == '/' || folder == nullptr || folder[0] != '/') return path;
  return std::string(folder) + "/" + (std::strncmp(path, "./", 2) == 0 ? path + 2 : path);
}

}  // namespace sonde::symbols
