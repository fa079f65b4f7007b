// The layer of a function in a module's table.
#pragma once

#include "trace/records.h"

namespace sonde::analyze {

inline Layer layer_of(const trace::Module& module, bool imported) {
  return module.is_program && !imported ? Layer::kUser : Layer::kLibrary;
}

}  // namespace sonde::analyze
