// A module's functions, from its symbols and, where those are stripped, from its unwind tables.
#pragma once

#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include "binary/frames.h"
#include "binary/module.h"

namespace sonde::binary {

struct Function {
  std::string_view name;                  // The best of its names; empty if it has none.
  std::vector<std::string_view> aliases;  // The others, sorted.
  std::string_view file;                  // Of a static function, if the symbol table tells.
  LinkRange range;                        // Without its cold parts.
  bool exported = false;
  bool mid_frame = false;  // At its entry, the top of the stack is not a return address.

  [[nodiscard]] bool is_named(std::string_view wanted) const;  // Also by an alias.
};

inline constexpr uint32_t kNoOwner = UINT32_MAX;

// A stretch of code: a function, a cold part of one, or linker stubs.
struct Body {
  LinkRange range;
  uint32_t owner = kNoOwner;     // An index into FunctionList::functions.
  const Frame* frame = nullptr;  // The one that covers its start.
  bool open_ended = false;       // Nothing gives its size, so it runs to whatever comes next.
  bool stubs = false;            // A procedure linkage table, or a veneer.
};

// Points into the module, and into the one that the extra symbols came from.
struct FunctionList {
  std::vector<Function> functions;      // By address.
  std::vector<Body> bodies;             // By address, disjoint, and inside Module::text().
  std::vector<Symbol> symbols;          // All that lie in the text, by address.
  std::vector<LinkAddress> data_marks;  // Where mapping symbols say that data starts. Sorted.
  Frames frames;
  bool stripped = false;  // Only exported functions have names.

  FunctionList() = default;
  FunctionList(FunctionList&&) = default;  // A copy would point into the original's frames.
  FunctionList& operator=(FunctionList&&) = default;

  [[nodiscard]] const Body* body_at(LinkAddress address) const;
  [[nodiscard]] uint32_t owner_at(LinkAddress address) const;
  [[nodiscard]] const Function* function_at(LinkAddress address) const;  // Also by a cold part.
};

// `extra` are the symbols of a separate debug file. Throws an Error for malformed tables.
FunctionList find_functions(const Module& module, std::span<const Symbol> extra = {});

// Makes a stripped module's list anew, with functions that its code shows to start at `starts`.
void add_unnamed_functions(const Module& module, std::span<const Symbol> starts,
                           FunctionList& list);

}  // namespace sonde::binary
