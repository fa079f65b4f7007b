// The tables that only a 32-bit ARM file has: its exception index and its build attributes.
#pragma once

#include <optional>
#include <vector>

#include "binary/frames.h"
#include "binary/module.h"

namespace sonde::binary::arm {

// An entry of .ARM.exidx. It covers all up to the next, which may be many functions: C code has no
// entries, and the linker merges equal ones.
struct IndexEntry {
  LinkAddress place;  // Of the entry itself.
  LinkAddress begin;  // Of what it covers.
  bool unwinds = false;
  std::vector<Landing> landings;
};

std::vector<IndexEntry> read_exception_index(const Module& module);

// Whether the module is built for a CPU with Thumb-2, if it says.
std::optional<bool> needs_thumb2(const Module& module);

}  // namespace sonde::binary::arm
