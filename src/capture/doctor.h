// What this machine lets sonde record, found by trying.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "trace/records.h"

namespace sonde::capture {

struct Check {
  enum class State : uint8_t { kOk, kLimited, kMissing };
  std::string name;
  State state = State::kOk;
  std::string found;
  std::string remedy;
};

struct Diagnosis {
  std::vector<trace::LayerState> layers;  // As a recording would have them.
  std::vector<Check> checks;
};

Diagnosis diagnose();

}  // namespace sonde::capture
