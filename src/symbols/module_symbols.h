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
#include "symbols/name_pattern.h"
#include "symbols/source_position.h"

namespace sonde::symbols {

// What a trace remembers of a module's file.
struct ModuleIdentity {
  std::string path;
  std::string build_id;  // In hexadecimal; may be empty.
  uint64_t file_size = 0;
  int64_t modified_ns = 0;
};

struct FunctionSymbol {
  std::string symbol;  // Mangled, without a version.
  LinkAddress address;
  uint64_t size = 0;
};

// A file that was found and not used.
struct Refusal {
  std::string path;
  std::string reason;  // Such as "its build id is 12ab, and that of /bin/x is 34cd".
};

// Missing or damaged files make answers empty, and never throw. For one thread at a time.
class ModuleSymbols {
 public:
  // After the recording. The file at the path is used only if it is still the same.
  ModuleSymbols(const ModuleIdentity& module, DebugSearch& search);
  // While recording, when the module is open already.
  ModuleSymbols(const ModuleIdentity& module, const Descriptor& file, DebugSearch& search);
  ModuleSymbols(ModuleSymbols&&) noexcept;
  ModuleSymbols& operator=(ModuleSymbols&&) noexcept;
  ~ModuleSymbols();

  [[nodiscard]] const std::vector<Refusal>& refusals() const;
  // Whether there is a full symbol table, and not just the exported names.
  [[nodiscard]] bool has_names() const;
  [[nodiscard]] bool has_source_lines() const;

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
