#include "symbols/line_index.h"

#include <dwarf.h>

#include "symbols/dwarf_entries.h"

namespace sonde::symbols {
namespace {

std::optional<SourcePosition> from_line_table(Dwarf_Die& unit, LinkAddress address) {
  Dwarf_Line* row = dwarf_getsrc_die(&unit, address.value);
  const char* path = dwarf_linesrc(row, nullptr, nullptr);
  int line = 0;
  // Line 0 marks code that stands for several lines, such as two calls merged into one.
  if (path == nullptr || dwarf_lineno(row, &line) != 0 || line <= 0) return std::nullopt;
  return SourcePosition{source_path(unit, path), static_cast<uint32_t>(line)};
}

}  // namespace

// Each unit's own ranges are read, and not .debug_aranges: clang writes none, so that in a program
// from two compilers the section is there but has holes.
LineIndex::LineIndex(Dwarf* dwarf) {
  for (Dwarf_Die& unit : compilation_units(dwarf)) add(units_, unit);
}

// The first to claim an address keeps it, as the linker keeps the first copy of an inline function.
void LineIndex::add(Pieces& pieces, Dwarf_Die& entry) {
  for (const LinkRange range : code_ranges(entry)) {
    if (find(pieces, range.begin) == nullptr) pieces.emplace(range.begin, Piece{range.end, entry});
  }
}

Dwarf_Die* LineIndex::find(Pieces& pieces, LinkAddress address) {
  auto after = pieces.upper_bound(address);
  if (after == pieces.begin()) return nullptr;
  Piece& piece = (--after)->second;
  return address < piece.end ? &piece.entry : nullptr;
}

LineIndex::Unit& LineIndex::contents(const Dwarf_Die& unit) {
  const auto [place, is_new] = contents_.try_emplace(unit.cu);
  Unit& found = place->second;
  if (!is_new) return found;
  for_each_code_entry(unit, [&](Dwarf_Die& entry, std::vector<Dwarf_Die>&) {
    if (dwarf_tag(&entry) == DW_TAG_subprogram) {
      add(found.functions, entry);
    } else if (is_wrapper(entry)) {
      add(found.wrappers, entry);
    }
  });
  return found;
}

std::optional<SourcePosition> LineIndex::of_function(LinkAddress entry) {
  Dwarf_Die* unit = find(units_, entry);
  if (unit == nullptr) return std::nullopt;
  // The line table is second best: optimised code often starts with a line of an inlined callee.
  if (Dwarf_Die* function = find(contents(*unit).functions, entry)) {
    if (auto position = declared_at(*function)) return position;
  }
  return from_line_table(*unit, entry);
}

std::optional<SourcePosition> LineIndex::of_instruction(LinkAddress address) {
  Dwarf_Die* unit = find(units_, address);
  if (unit == nullptr) return std::nullopt;
  if (Dwarf_Die* wrapper = find(contents(*unit).wrappers, address)) {
    if (auto position = called_at(*wrapper)) return position;
  }
  return from_line_table(*unit, address);
}

}  // namespace sonde::symbols
