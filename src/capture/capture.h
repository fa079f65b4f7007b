// Runs a program and writes its events to a trace. This is all that must run beside the program: it
// gets its plans through the Planner, and needs no symbols and no disk.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "base/layer.h"
#include "capture/planner.h"
#include "inject/user.h"
#include "trace/writer.h"

namespace sonde::capture {

struct Options {
  std::vector<std::string> command;
  LayerSet layers = LayerSet::all();
  bool layers_are_required = false;  // The user named them.
  std::vector<std::string> events;   // More tracepoints.
  std::string version;
  bool kernel_clock = false;         // Even if the CPU has a counter.
  bool syscall_tracepoints = false;  // For all system calls, and not only where probes cannot go.
  pid_t pid = 0;                     // A running process, instead of a command.
  std::optional<Nanos> duration;
  std::optional<inject::User> user;
  trace::Timing timing = trace::Timing::kEvery;
  bool spares_memory = false;  // The kernel gets half its usual buffers.
};

class Observer {
 public:
  virtual ~Observer() = default;
  // The program runs, so this recording replaces any earlier one.
  virtual void started() = 0;
  virtual void waits_for_descendants() = 0;
  // Options::duration is over, and the program runs on.
  virtual void waits_for_program() = 0;
  // The trace can take no more. If this returns true, the program goes on untraced.
  virtual bool must_stop() = 0;
  // The trace is made faster than it can be taken away, so the program had better wait.
  virtual bool is_backed_up() { return false; }
  // It has stopped for that reason, and now waits for the program's status.
  virtual void stopped(const trace::End& end) = 0;
  // The user wants a snapshot, and the writer has all events up to `now`.
  virtual void snapshot(Ticks now) = 0;
};

// Returns the trace's last record, which it leaves to the caller to write. Throws an
// inject::LaunchError if the program cannot be run, and an Error if recording cannot start.
trace::End capture(const Options& options, Planner& planner, trace::Writer& writer,
                   Observer& observer);

}  // namespace sonde::capture
