// Finds the functions of a stripped module that its unwind tables do not cover.
#pragma once

#include <cstdint>

#include "binary/functions.h"
#include "binary/module.h"

namespace sonde::patch {

// Adds to the list, without names, the functions that the code plainly shows. Gives their number.
size_t infer_functions(const binary::Module& module, binary::FunctionList& list);

// Whether infer_functions() added it.
bool is_inferred(const binary::FunctionList& list, const binary::Body& body);

// How much of the text belongs to no body, padding aside.
uint64_t unknown_bytes(const binary::Module& module, const binary::FunctionList& list);

uint64_t text_bytes(const binary::Module& module);

}  // namespace sonde::patch
