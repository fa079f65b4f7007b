// What a trace may have missed of the calls that a budget is about. A gate must not pass on those.
#pragma once

#include <string>
#include <vector>

#include "analyze/model.h"

namespace sonde::analyze {

// The reasons why any call or event may be missing.
std::vector<std::string> doubts_about_trace(const trace::Contents& contents);

struct Sight {
  std::vector<bool> callees;        // Those that the name stands for.
  std::vector<std::string> doubts;  // If there are none, no call was missed, even if there is none.
  std::string why_untimed;          // Empty if its returns can be watched.
  bool by_name_only = false;        // It is in a library, whose own calls of it are not seen.
  bool has_instants = false;        // It stands for an event without a duration.
};

// `name` is that of a function, system call or kernel event. It must be in one of `layers`.
Sight sight_of(const Model& model, const std::string& name, LayerSet layers);

// Also takes the name of a layer, and those that libraries call on the program's behalf.
Sight sight_of_counted(const Model& model, const std::string& name);

}  // namespace sonde::analyze
