// The words for what planning could not do.
#pragma once

#include <cstddef>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "patch/planner.h"
#include "record/selection_matcher.h"
#include "symbols/module_symbols.h"
#include "trace/records.h"

namespace sonde::record {

// What went wrong in one module.
std::vector<trace::Note> module_notes(const std::string& path, const patch::Result& result);

// For a module that is traced inside, if much of its code is in no function that is known.
std::optional<trace::Note> unknown_code_note(const binary::Module& module,
                                             const binary::FunctionList& functions);

// One module's part in the Asides.
struct ModuleAsides {
  std::vector<std::string> unseen_pointers;
  std::vector<std::string> merged_pointers;
  std::vector<std::string> unprobed_syscalls;  // Their reasons.
  bool is_inferred = false;                    // Some of its functions were found from its code.
};
ModuleAsides asides_of(const patch::Result& result, bool is_inferred);

// The limits of the method. They hold for many modules, and are told once.
class Asides {
 public:
  void add(const std::string& path, const abi::Plan& plan, const ModuleAsides& module);
  // Traced code has a pointer to it, but was loaded after its library was patched.
  void add_late_pointer(std::string_view symbol);
  [[nodiscard]] std::vector<trace::Note> notes(LayerSet layers) const;

 private:
  std::map<std::string, size_t> resident_pages_;  // By file name.
  std::set<std::string> unseen_pointers_;
  std::set<std::string> merged_pointers_;
  std::set<std::string> inferred_;
  std::map<std::string, std::set<std::string>> unprobed_syscalls_;  // File names by reason.
};

trace::Note refusal_note(const symbols::Refusal& refusal);
trace::Note unused_symbols_note(const std::string& path, const std::set<std::string>& stripped);

// `stripped` are the file names of the traced modules that have no names.
trace::Note unmatched_function_note(const SelectionMatcher::Pattern& pattern,
                                    const std::vector<symbols::InlinedCopy>& inlined,
                                    const std::set<std::string>& stripped);
trace::Note unmatched_library_note(const SelectionMatcher::Pattern& pattern, LayerSet layers);

}  // namespace sonde::record
