// Names, source lines and inlining of one module, from wherever its debug data is.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/file.h"
#include "base/units.h"
#include "symbols/debug_search.h"
#include "symbols/module_identity.h"
#include "symbols/name_pattern.h"
#include "symbols/source_position.h"

namespace sonde::symbols {

struct FunctionSymbol {
  std::string symbol;  // Mangled, without a version.
  LinkAddress address;
  uint64_t size = 0;
};

// Missing or damaged files make answers empty, and never throw. For one thread at a time.
class ModuleSymbols {
 public:
  // After the recording. The file at the path is used only if it is still the same.
  ModuleSymbols(const ModuleIdentity& module, DebugSearch& search);
  // For a module that was kept open, and so may have been deleted.
  ModuleSymbols(const ModuleIdentity& module, const Descriptor& file, DebugSearch& search);
  ModuleSymbols(ModuleSymbols&&) noexcept;
  ModuleSymbols& operator=(ModuleSymbols&&) noexcept;
  ~ModuleSymbols();

  [[nodiscard]] const std::vector<Refusal>& refusals() const;
  // Whether there is a full symbol table, and not just the exported names.
  [[nodiscard]] bool has_names() const;

  // The function whose code holds the address.
  std::optional<FunctionSymbol> function_at(LinkAddress address);
  std::optional<SourcePosition> line_of_function(LinkAddress entry);
  std::optional<SourcePosition> line_of_call(LinkAddress return_address);
  // Reads all of the debug data, so ask only when a name was not found.
  std::vector<InlinedCopy> inlined_copies(const NamePattern& function);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

// "inlined into main (a.c:12), run (a.c:40) and 3 more places". There must be a copy.
std::string describe(const std::vector<InlinedCopy>& copies);

}  // namespace sonde::symbols
