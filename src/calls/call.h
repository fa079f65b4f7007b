// What the stack machine needs to know of sites, and what it tells its visitor of calls.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "calls/probes.h"
#include "trace/events.h"

namespace sonde::calls {

using trace::SiteId;

enum class Role : uint8_t {
  kFunction,
  kEvent,   // A system call, or something that the kernel did.
  kHosted,  // An event that knows the function it happened in, although that was not traced.
  kTracer,  // A pause of sonde's own.
  kUnknown,
};

struct SiteRoles {
  // By site. It covers every narrow op, so that the machine need not check those.
  std::vector<Role> roles = std::vector<Role>(trace::kNarrowSites, Role::kUnknown);
  std::unordered_map<SiteId, SiteId> hosts;  // For each kHosted site, a site of that function.
  SiteId unknown = 0;                        // The site that stands in for those of kUnknown.
  // For each site that is not kUnknown. Empty to leave the probes' cost in all times.
  std::vector<ProbeAccount> probes;
  bool times_functions = true;  // If not, their own time is left to nobody.
};

struct Entry {
  SiteId site;
  Ticks time;
  bool counted;         // False if the call began earlier or elsewhere, or only hosts an event.
  uint64_t summed = 1;  // The calls that it stands for, if it comes from sums.h.

  [[nodiscard]] uint64_t calls() const { return counted ? summed : 0; }
};

enum class Ending : uint8_t {
  kReturned,
  kUnwound,
  kUntimed,    // Its own time is unknown, and is left to its caller.
  kSuspended,  // Its fiber was switched out.
  kOpen,       // The thread ended inside it.
  kCut,        // It goes on past the chosen time, or into a damaged part of the trace.
  kSummed,     // It stands for many calls, in a reduced trace.
};

// Durations leave out the tracer's pauses, and the probes if SiteRoles has their cost. Points in
// time are as the clock gave them.
struct Exit {
  SiteId site;
  Ticks time;
  Ending ending;
  uint64_t ticks;  // Since the entry that the visitor saw.
  uint64_t self_ticks;
  bool whole;                // Whether the length of the whole call is known,
  uint64_t whole_ticks;      // which for a resumed one includes what it ran before.
  uint64_t probe_ticks = 0;  // What was taken out of `ticks` for the probes.
  uint64_t summed = 1;
  uint64_t untimed_calls = 0;  // Of those, the ones that ended with their own time unknown.
  bool is_timed = true;        // If not, `ticks` are only those of its children.
};

// A shorter pause cannot excuse a call that is too slow even without it.
constexpr bool is_stall(uint64_t ticks, uint64_t pause) { return pause > ticks / 10; }

// One thread's time is the self time of its calls, plus the last three.
struct ThreadTimes {
  uint64_t wall = 0;
  uint64_t outside = 0;  // With no call open.
  uint64_t tracer = 0;   // Its pauses.
  uint64_t probes = 0;

  ThreadTimes& operator+=(const ThreadTimes& other) {
    wall += other.wall;
    outside += other.outside;
    tracer += other.tracer;
    probes += other.probes;
    return *this;
  }
};

// One level of a stack, from which a machine can go on later.
struct OpenCall {
  SiteId site = 0;
  bool on_host = false;
};

// A visitor derives from this, and hides what it wants to hear of. Every open call has a Data, and
// so has the bottom of the stack, where it is value-initialised. The machine moves them about.
struct Visitor {
  struct Data {};

  void begin_thread(const trace::Thread& /*thread*/) {}
  void enter(auto& /*call*/, auto& /*parent*/, const Entry& /*entry*/) {}
  void detail(auto& /*call*/, std::string_view /*message*/) {}
  void leave(auto& /*call*/, auto& /*parent*/, const Exit& /*exit*/) {}
  // The tracer had the thread, inside that call. One pause may come in several pieces.
  void paused(auto& /*call*/, Range<Ticks> /*span*/) {}
  // Before the chunk's first event, with the machine as it stands then.
  void begin_chunk(const auto& /*chunk*/, const auto& /*machine*/) {}
  // Asked between chunks. If so, the replay stops without closing the open calls.
  [[nodiscard]] static bool satisfied() { return false; }
};

}  // namespace sonde::calls
