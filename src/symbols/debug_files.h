// Finds the files that hold a module's names and its DWARF, and makes sure that they belong to it.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "binary/module.h"
#include "symbols/debug_search.h"
#include "symbols/module_identity.h"

namespace sonde::symbols {

class DebugFiles {
 public:
  // `module` and its `file` are absent if the file is gone or has changed. Nothing is borrowed.
  DebugFiles(ModuleIdentity identity, const binary::Module* module, const Descriptor& file,
             DebugSearch& search);

  // Those that the module itself lacks. They point into this object.
  [[nodiscard]] const std::vector<binary::Symbol>& extra_symbols() const { return symbols_; }
  [[nodiscard]] bool has_names() const { return has_names_; }

  // The module's own file or a separate one; closed if there is no DWARF.
  [[nodiscard]] const Descriptor& dwarf_file() const { return dwarf_file_; }
  [[nodiscard]] const std::string& dwarf_path() const { return dwarf_path_; }

  // Empty if a file that matches was found after all.
  [[nodiscard]] const std::vector<Refusal>& refusals() const { return refusals_; }

 private:
  class Finder;

  std::unique_ptr<binary::Module> names_;
  std::vector<binary::Symbol> symbols_;
  bool has_names_ = false;
  Descriptor dwarf_file_;
  std::string dwarf_path_;
  std::vector<Refusal> refusals_;
};

}  // namespace sonde::symbols
