// From addresses to source lines. A trace touches few of a large program's compilation units, so
// each is read when it is first asked about.
#pragma once

#include <elfutils/libdw.h>

#include <map>
#include <optional>
#include <vector>

#include "base/units.h"
#include "symbols/source_position.h"

namespace sonde::symbols {

class LineIndex {
 public:
  explicit LineIndex(Dwarf* dwarf);  // Borrows it.

  std::optional<SourcePosition> of_function(LinkAddress entry);
  std::optional<SourcePosition> of_instruction(LinkAddress address);

 private:
  struct Piece {
    LinkAddress end;
    Dwarf_Die entry;
  };
  using Pieces = std::map<LinkAddress, Piece>;  // By their first address.

  struct Unit {
    Pieces functions;
    Pieces wrappers;  // Inlined code that asks to be seen as its caller's, like a fortified memcpy.
  };

  static void add(Pieces& pieces, Dwarf_Die& entry);
  static Dwarf_Die* find(Pieces& pieces, LinkAddress address);
  Unit& contents(const Dwarf_Die& unit);

  Pieces units_;
  std::map<const Dwarf_CU*, Unit> contents_;
};

}  // namespace sonde::symbols
