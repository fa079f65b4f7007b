// Joins a capture to the planner and the file.
#pragma once

#include <string>
#include <vector>

#include "record/selection.h"
#include "record/target.h"
#include "trace/reduced.h"

namespace sonde::record {

struct Job {
  std::vector<std::string> command;
  pid_t pid = 0;  // Instead of a command.
  std::optional<Nanos> duration;
  std::string output;
  Selection selection;
  bool layers_are_required = false;
  std::vector<std::string> events;
  bool kernel_clock = false;
  trace::Timing timing = trace::Timing::kEvery;
  bool as_caller = false;  // The program runs as the user who ran sudo.
  // With either of these, the recording is bounded.
  std::vector<trace::SlowRule> slow_rules;
  std::optional<Nanos> last;
  std::string version;
  Target target;
  Tell tell;
};

struct Outcome {
  int wait_status = 0;
  bool is_whole = false;     // Else tell() has said why not.
  bool is_readable = false;  // It is a file, and not a pipe or a device.
  std::vector<trace::Note> warnings;
};

// Throws a NotRun if the program cannot be run.
Outcome record(const Job& job);

}  // namespace sonde::record
