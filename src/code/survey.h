// On some CPUs, bytes cannot be decoded where they stand: data lies amid the code, and only the way
// by which control gets to an instruction tells how to read it. There the CPU *surveys* the whole
// module first, and the CodeMap takes its word for what is code.
#pragma once

#include <vector>

#include "binary/functions.h"
#include "code/address_set.h"

namespace sonde::code {

struct Survey {
  explicit Survey(LinkRange bounds)
      : starts(bounds), code(bounds), notable(bounds), pinned(bounds) {}

  AddressSet starts;   // Of the instructions that are surely code.
  AddressSet code;     // Their bytes.
  AddressSet notable;  // The starts of all that branch, call, fill or use a slot, and maybe others.
  AddressSet pinned;   // As in CodeMap.
  std::vector<LinkAddress> unclear_jumps;  // They may lead anywhere in their bodies.
  std::vector<LinkRange> immovable;        // No copy of these instructions would do the same.
  // Where the code shows a function to start that has no symbol. By address, and without names.
  std::vector<binary::Symbol> functions;
};

bool is_surveyed(const binary::Module& module);

// Adds those functions to the list of such a module, and counts them.
size_t add_surveyed_functions(const binary::Module& module, binary::FunctionList& list);

// From the first byte of text to the last. Throws an Error if tables of that size would be huge.
LinkRange text_bounds(const binary::Module& module);

}  // namespace sonde::code
