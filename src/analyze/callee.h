#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "trace/records.h"

namespace sonde::analyze {

// Numbers the rows of a report. 0 is no callee: the parent of a call at the bottom of its stack.
using CalleeId = uint32_t;
inline constexpr CalleeId kNoCallee = 0;

// Two ids as the key of a table.
constexpr uint64_t pair_key(uint32_t high, uint32_t low) { return uint64_t{high} << 32 | low; }
constexpr uint32_t high_of(uint64_t key) { return static_cast<uint32_t>(key >> 32); }
constexpr uint32_t low_of(uint64_t key) { return static_cast<uint32_t>(key); }

inline constexpr std::string_view kPreempted = "sched:preempted";

// A function, system call or kernel event, from whichever site, module or process it was called.
struct Callee {
  Layer layer = Layer::kUser;
  std::string name;
  std::string file;   // Of a static function.
  std::string place;  // What tells it from others of its name and layer, if there are any.
  bool instant = false;
  std::optional<trace::Location> location;  // Of its code.
  std::string outlined_name;  // What the compiler called it, if it is an OpenMP region's body.
  // kAdaptive if only some of its calls were timed, so that its times are estimates.
  trace::Timing timing = trace::Timing::kEvery;

  // `helper`, or `helper (a.c)` if the name alone is not enough.
  [[nodiscard]] std::string label() const {
    return place.empty() ? name : name + " (" + place + ")";
  }
};

}  // namespace sonde::analyze
