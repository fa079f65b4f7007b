// Joins a capture to the planner and the file.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "record/selection.h"
#include "trace/reduced.h"

namespace sonde::record {

struct Job {
  std::vector<std::string> command;
  std::string output;
  Selection selection;
  bool layers_are_required = false;
  std::vector<std::string> events;
  bool kernel_clock = false;
  // With either of these, the recording is bounded.
  std::vector<trace::SlowRule> slow_rules;
  std::optional<Nanos> last;
  std::string version;
  // Gets what the user should hear while the program runs. Any thread may call it.
  std::function<void(const std::string&)> tell;
};

struct Outcome {
  int wait_status = 0;
  bool is_whole = false;     // Else tell() has said why not.
  bool is_readable = false;  // It is a file, and not a pipe or a device.
  std::vector<trace::Note> warnings;
};

// Throws an inject::LaunchError if the program cannot be run.
Outcome record(const Job& job);

}  // namespace sonde::record
