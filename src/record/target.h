// How to reach a board.
#pragma once

#include <functional>
#include <optional>
#include <string>

#include "base/error.h"
#include "base/units.h"

namespace sonde::record {

struct Target {
  std::string host;    // Empty for this machine.
  std::string rsh;     // A shell command; ssh if empty.
  std::string folder;  // For the recorder; the usual places if empty.
  std::optional<Nanos> link_timeout;
};

// Gets what the user should hear at once. Any thread may call it.
using Tell = std::function<void(const std::string&)>;

// The program was not run. `status` is what a shell would give.
class NotRun : public Error {
 public:
  NotRun(const std::string& text, int exit_status) : Error(text), status(exit_status) {}
  int status;
};

}  // namespace sonde::record
