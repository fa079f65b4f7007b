#pragma once

#include <elfutils/libdw.h>

#include <memory>
#include <string>

#include "base/file.h"
#include "symbols/debug_search.h"

namespace sonde::symbols {

// A file's DWARF, joined to the part that dwz moved out of it.
class DwarfFile {
 public:
  // Borrows `file`. Throws an Error that gives the reason if the data cannot be used.
  DwarfFile(const Descriptor& file, const std::string& path, DebugSearch& search);

  [[nodiscard]] Dwarf* get() const { return dwarf_.get(); }

 private:
  struct Closer {
    void operator()(Dwarf* dwarf) const { dwarf_end(dwarf); }
  };

  Descriptor shared_file_;
  std::unique_ptr<Dwarf, Closer> shared_;
  std::unique_ptr<Dwarf, Closer> dwarf_;
};

}  // namespace sonde::symbols
