// What a trace holds besides its events. docs/trace-format.md gives the encoding.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/layer.h"
#include "base/units.h"

namespace sonde::trace {

// Each is numbered from 0, without gaps.
using ModuleId = uint32_t;
using SiteId = uint32_t;
using ThreadId = uint32_t;  // Unlike a tid, never used twice.

// The first record. It comes again once the program has begun, with that moment as its origin.
struct Start {
  std::vector<std::string> command;
  std::string version;  // Of sonde.
  std::string host;
  std::string kernel;
  std::string cpu;  // As `uname -m` names it.
  int64_t unix_time = 0;
  Ticks origin;  // Times are shown from here.
};

// Which calls of functions have times. System calls and kernel events always do.
enum class Timing : uint8_t {
  kEvery = 0,
  kAdaptive = 1,  // Hot and tiny functions are timed on a sample of their calls.
  kNone = 2,
};

inline constexpr std::array<std::string_view, 3> kTimingNames = {"every", "adaptive", "none"};
constexpr std::string_view timing_name(Timing timing) {
  return kTimingNames[static_cast<size_t>(timing)];
}

// The length of a tick. It is written again as the measurement improves; the last one holds.
struct Clock {
  double ns_per_tick = 1;
  double resolution_ns = 1;  // The smallest step that the clock takes.
  double probe_ns = 0;       // What one entry or one exit adds to the program; 0 if not measured.
  double syscall_probe_ns = 0;  // Likewise of a system call,
  double bare_probe_ns = 0;     // and of one for which the clock is not read.
  Timing timing = Timing::kEvery;
};

// A later record for the same layer replaces an earlier one.
struct LayerState {
  Layer layer = Layer::kUser;
  bool recorded = false;
  std::string reason;  // Why not; or, if recorded, which part of it is missing.
  std::string remedy;  // The command or option that would get it.
};

// Something that was not recorded, or was recorded with a flaw.
struct Note {
  enum class Weight : uint8_t {
    kGap = 0,    // Calls or events are missing: the summary and every report say so.
    kAside = 1,  // A limit of the method: only `info` says so.
  };
  Weight weight = Weight::kGap;
  std::string what;
  std::string reason;
  std::string remedy;
};

inline Note snapshot_note() {
  return {Note::Weight::kAside, "this is a snapshot of a run that went on",
          "calls that were open are counted with their time so far"};
}

struct Function {
  enum class State : uint8_t {
    kTraced = 0,
    kExcluded = 1,  // By the user's options.
    kSkipped = 2,   // It could not be patched.
  };
  std::string symbol;  // Mangled, without a version. Empty if it has none.
  std::string file;    // Of a static function, if the symbol table tells.
  LinkAddress address;
  uint64_t size = 0;
  bool imported = false;  // Stands for the calls out of this module to that name.
  State state = State::kTraced;
  std::string reason;  // Why it was skipped, or why its calls cannot be timed.
};

struct Module {
  ModuleId id = 0;
  std::string path;
  std::string build_id;  // In hexadecimal; may be empty.
  uint64_t file_size = 0;
  int64_t modified_ns = 0;
  bool is_program = false;  // Its own functions are in the user layer, not in the library layer.
  std::vector<Function> functions;
};

struct FunctionRef {
  ModuleId module = 0;
  uint32_t index = 0;

  auto operator<=>(const FunctionRef&) const = default;
};

struct Location {
  ModuleId module = 0;
  LinkAddress address;

  auto operator<=>(const Location&) const = default;
};

// What an entry event names: a callee, and where it was called from.
struct Site {
  SiteId id = 0;
  // Either a function, whose module gives its layer, or else a layer and a name.
  std::optional<FunctionRef> function;
  Layer layer = Layer::kKernel;
  std::string name;
  bool instant = false;  // It has no duration, such as a page allocation.
  // For a call, its return address. For a page fault while no function is traced, the instruction.
  std::optional<Location> from;
  // For a tail call, the function that jumped. That is the parent frame unless the chain folded.
  std::optional<FunctionRef> jumper;
};

// Some calls of this function were not timed, so its times are estimates.
struct Sampled {
  FunctionRef function;
};

// Where code that ran is in the source, and the name of its function if its module lists none.
struct SourceLine {
  Location location;  // A function's address, or a site's `from`.
  std::string symbol;
  std::string file;
  uint32_t line = 0;
};

// Written before the thread's first events, and again when it changes.
struct Thread {
  ThreadId id = 0;
  uint32_t pid = 0;
  uint32_t tid = 0;
  std::string name;
  std::string process_name;
};

// A process ended. The stacks that its threads leave open are where it was.
struct ProcessEnd {
  uint32_t pid = 0;
  std::optional<int32_t> wait_status;  // Unknown if another process reaped it.
};

// Adds to the number of events that were lost.
struct Loss {
  Layer layer = Layer::kKernel;
  uint64_t events = 0;
  Ticks time;
};

// The last record. A trace without one was cut off.
struct End {
  Ticks time;
  std::optional<int32_t> wait_status;  // The program's, unless it was left running.
};

}  // namespace sonde::trace
