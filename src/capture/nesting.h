// Turns one thread's entries and exits into properly nested calls.
//
// They do not nest by themselves. An exception or a longjmp leaves frames with no exit, setjmp
// exits twice, a tail call has no exit of its own, and fibers and signal handlers run on other
// stacks. Each record carries its stack pointer, though, and its site tells which function made the
// call. When a record does not fit the innermost frame, those two find the frame that it does fit.
//
// The frames form *runs*, one for each stack. The first run is the thread's own. A fiber's run is
// nested in it while the fiber runs, and is parked in between, where any thread may pick it up.
#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <vector>

#include "capture/ring.h"
#include "capture/site_table.h"
#include "trace/events.h"

namespace sonde::capture {

// As in a claim: only its low bits, shifted to the top. So compare by differences.
using StackPointer = uint64_t;

inline constexpr uint64_t kByte = uint64_t{1} << abi::kPayloadShift;
// A call this close below the innermost frame is its child, with no more thought.
inline constexpr uint64_t kPlainFrame = 4096 * kByte;

constexpr StackPointer stack_pointer_of(uint64_t claim) { return claim & ~(kByte - 1); }
constexpr uint64_t exit_of(uint64_t entry) { return entry + 1; }
static_assert(abi::kind_of(exit_of(abi::make_claim(abi::Kind::kEnter, 0))) == abi::Kind::kExit);

struct Frame {
  enum Flags : uint8_t {
    kTail = 1,  // It shares its return with the frame before.
    kUntimed = 2,
    kRoot = 4,  // Of a run.
    kSignal = 8,
  };
  uint64_t exit = 0;  // The claim that ends it.
  StackPointer sp = 0;
  Ticks start;  // While parked, how long it has run. kUnknown if bare, or begun elsewhere.
  trace::SiteId site = 0;
  FunctionId function = 0;
  FunctionId code = 0;  // What runs in it: for an import, the function that it led to.
  uint8_t flags = 0;

  static constexpr Ticks kUnknown = trace::kNoTime;
  static constexpr FunctionId kBottom = UINT32_MAX;
};

// Of one address space.
struct Fibers {
  std::map<StackPointer, std::vector<Frame>> parked;  // By the stack pointer of the root.
  bool exist = false;
};

class Nesting {
 public:
  // The first two must outlive it. `grain` is the Clock's.
  Nesting(Catalog& catalog, trace::EventBuffer& out, uint64_t grain)
      : catalog_(&catalog), out_(&out), time_mask_(0 - grain) {}

  // The hot path. Consumes the records before `limit` for as long as they nest plainly, up to
  // `most` and at least one batch. A bare record is never too late: no event can lie before it.
  void follow(Ring& ring, Ticks limit, SiteTable& sites, size_t most);

  // Takes any entry or exit. Threads must use the fibers in the order of time, so unless `in_turn`
  // it returns false for a record that needs them, and changes nothing.
  bool take(uint64_t claim, Ticks time, CallSite& site, Fibers& fibers, bool in_turn,
            Sampler& sampler);

  // The kernel saw the thread there, so the untimed calls below it are over.
  void saw_stack_pointer(RunAddress sp, Ticks time);

  // Whether a call has returned that was not known to be open.
  [[nodiscard]] bool has_lost_track() const { return lost_track_; }

  void unwind_all(Ticks time);

  [[nodiscard]] std::span<const Frame> frames() const { return {frames_.data() + 1, depth_}; }
  // For a child, which returns from the calls that its parent made.
  void inherit(std::span<const Frame> frames, Ticks time);

 private:
  enum class Fit : uint8_t { kNone, kNear, kBetween, kCaller, kExact };
  struct Place {
    Fit fit = Fit::kNone;
    uint64_t distance = 0;
    size_t kept = 0;  // How many frames of the run lie above the record.

    [[nodiscard]] bool beats(const Place& other) const {
      return fit != other.fit ? fit > other.fit : distance < other.distance;
    }
  };
  struct Probe {
    StackPointer sp = 0;
    uint64_t exit = 0;
    FunctionId caller = 0;
  };
  enum class Settled : uint8_t { kNotNow, kElsewhere, kInRun, kAtFrame };

  bool take_any(uint64_t claim, Ticks time, CallSite& site, Fibers& fibers, bool in_turn,
                Sampler& sampler);
  // The time that the record being taken has in the trace.
  [[nodiscard]] Ticks shown(Ticks time) const { return is_bare_ ? trace::kNoTime : time; }

  static Place place_in(std::span<const Frame> run, const Probe& probe);
  [[nodiscard]] std::span<const Frame> run(size_t index) const;
  Settled settle(const Probe& probe, Ticks time, Fibers& fibers, bool in_turn);
  void leave_runs_above(size_t index, Ticks time, Fibers& fibers);

  bool enter(uint64_t claim, Ticks time, const CallSite& site, Fibers& fibers, bool in_turn);
  uint8_t enter_handler(StackPointer sp, Ticks time);
  void enter_tail(StackPointer sp, Ticks time, CallSite& site);

  void push(const Frame& frame);
  void resume(Frame frame, Ticks time);
  void pop(trace::Op op, Ticks time);
  void unwind_to(size_t depth, Ticks time);
  Frame& top() { return frames_[depth_]; }

  Catalog* catalog_;
  trace::EventBuffer* out_;
  uint64_t time_mask_;
  std::vector<Frame> frames_ = std::vector<Frame>(
      16, {.code = Frame::kBottom, .flags = Frame::kRoot});  // The first matches nothing.
  size_t depth_ = 0;
  bool lost_track_ = false;
  bool is_bare_ = false;       // These two of the record being taken.
  bool is_plain_ = true;       // It has neither ended other calls nor changed stacks.
  std::vector<size_t> roots_;  // For each run, how many frames come before it.
};

}  // namespace sonde::capture
