// Finds an ARM module's code, the state of each instruction, and the functions that have no symbol.
#pragma once

#include <vector>

#include "binary/functions.h"
#include "code/arm/text.h"
#include "code/arm/walker.h"
#include "code/survey.h"

namespace sonde::code::arm {

struct Findings {
  Findings(const binary::Module& module, const binary::FunctionList& list);

  Survey survey;
  Text text;
  std::vector<Reference> references;  // By unit.
  std::vector<Op> exclusives;         // By address.
  bool has_thumb2 = false;            // Code for the module may use it.
};

}  // namespace sonde::code::arm
