// The part of Nesting that nearly every record takes, and so most of the recorder's time. It knows
// only calls that return in order, and leaves all else to take().
//
// Timed and bare records come in long runs, so each sort has a loop of its own, small enough to
// keep its state in registers. Half of all calls make no call themselves, and those get no frame.
#include "capture/nesting.h"

namespace sonde::capture {
namespace {

constexpr size_t kBatch = 256;
constexpr ptrdiff_t kLongestChain = 7;  // Of tail calls.
constexpr auto kExitOp = static_cast<uint16_t>(trace::Op::kExit);
static_assert(uint8_t{Frame::kTail} == abi::kTail);

// The frame that a chain of tail calls began with, if the claim ends that and nothing else is odd.
const Frame* jumper_that_ends(const Frame* top, uint64_t claim) {
  const Frame* jumper = top;
  while (jumper->flags == Frame::kTail) --jumper;
  const bool ends = claim == jumper->exit && jumper->flags == 0 && top - jumper <= kLongestChain;
  return ends ? jumper : nullptr;
}

// Whether a tail call lengthens the chain, and does not come back to a function in it.
bool lengthens_chain(const Frame* link, FunctionId function) {
  while (link->flags == Frame::kTail && link->code != function) --link;
  return link->flags == 0 && link->code != function;
}

// Where the events of a run of timed records go.
template <bool kSamples>
class TimedRun {
 public:
  static constexpr uint64_t kKinds = 0;

  TimedRun(trace::EventBuffer::Cursor out, Ticks last, Ticks limit, uint64_t mask, Sampler& sampler)
      : out_(out), last_(last), limit_(limit), mask_(mask), sampler_(&sampler) {}

  // Whether the record is neither too late, nor too early for the time to be its own.
  bool takes(const abi::Record& slot) {
    next_ = Ticks{load_shared<__ATOMIC_RELAXED>(slot.time)};
    return next_ - last_ < limit_ - last_;
  }
  void took() { last_ = next_; }
  [[nodiscard]] Ticks time() const { return {next_.value & mask_}; }
  void put(uint16_t op) { out_.put(op, time()); }
  void ended(uint64_t claim, Ticks start) {
    if (kSamples && start <= time()) sampler_->saw(abi::index_of(claim), start, time());
  }
  void ended_tail_call(const Frame& frame) {
    if (kSamples && frame.start <= time())
      sampler_->saw_tail_call(frame.function, frame.start, time());
  }

  [[nodiscard]] const trace::EventBuffer::Cursor& out() const { return out_; }
  [[nodiscard]] Ticks last() const { return last_; }

 private:
  trace::EventBuffer::Cursor out_;
  Ticks last_;
  Ticks limit_;
  Ticks next_;
  uint64_t mask_;
  Sampler* sampler_;
};

class BareRun {
 public:
  static constexpr uint64_t kKinds = abi::kBare;

  explicit BareRun(uint16_t* ops) : ops_(ops) {}

  static bool takes(const abi::Record& /*slot*/) { return true; }
  void took() {}
  static Ticks time() { return trace::kNoTime; }
  void put(uint16_t op) { *ops_++ = op; }
  void ended(uint64_t /*claim*/, Ticks /*start*/) {}
  void ended_tail_call(const Frame& /*frame*/) {}

  [[nodiscard]] uint16_t* end() const { return ops_; }

 private:
  uint16_t* ops_;
};

// Takes records of one sort from the ring's next stretch, and returns how many. There must be room
// for a frame and for a chain's exits for each.
template <typename Run>
[[gnu::noinline, gnu::flatten]] size_t take_run(const Ring& ring, std::span<abi::Record> slots,
                                                std::span<const CallSite> sites, Frame*& innermost,
                                                Run& shared) {
  Run run = shared;
  Frame* top = innermost;
  const uint64_t marks = ring.lap_mark() ^ Run::kKinds;
  abi::Record* slot = slots.data();
  const abi::Record* const end = slot + slots.size();
  const uint64_t to_next_lap = ring.position() + ring.size() - reinterpret_cast<uintptr_t>(slot);
  const auto consume = [&] {
    run.took();
    Ring::free(*slot, to_next_lap + reinterpret_cast<uintptr_t>(slot));
    ++slot;
  };
  while (slot != end) {
    __builtin_prefetch(slot + 128, 1);
    const uint64_t claim = Ring::claim_in(*slot) ^ marks;
    if (!run.takes(*slot)) break;
    if (abi::kind_of(claim) != abi::Kind::kEnter) {
      if (claim != top->exit || top->flags != 0) [[unlikely]] {
        const Frame* jumper = jumper_that_ends(top, claim);
        if (jumper == nullptr) break;
        for (; top != jumper; --top) {
          run.put(kExitOp);
          run.ended_tail_call(*top);
        }
      }
      run.put(kExitOp);
      run.ended(claim, top->start);
      --top;
      consume();
      continue;
    }

    const uint32_t number = abi::index_of(claim);
    if (number >= sites.size()) break;
    const CallSite& site = sites[number];
    const StackPointer sp = stack_pointer_of(claim);
    if (site.flags == 0) [[likely]] {
      if (site.op == 0 || top->sp - sp - 1 >= kPlainFrame) break;
      if (site.caller != top->code) [[unlikely]] {
        if (site.caller != 0 || top->code == Frame::kBottom) break;
      }
    } else {
      if (site.flags != abi::kTail || top->sp != sp || top->code != site.caller) break;
      if (site.id == CallSite::kAbsorbed) {
        top->code = site.function;
        consume();
        continue;
      }
      if (site.op == 0 || !lengthens_chain(top, site.function)) break;
    }
    run.put(site.op);
    const Ticks start = run.time();
    consume();
    if (slot != end && (Ring::claim_in(*slot) ^ marks) == exit_of(claim) && site.flags == 0 &&
        run.takes(*slot)) {
      run.put(kExitOp);
      run.ended(claim, start);
      consume();
    } else {
      // One by one: the compiler would copy a whole from the stack, in loads that stall.
      ++top;
      top->exit = exit_of(claim);
      top->sp = sp;
      top->start = start;
      top->site = site.id;
      top->function = top->code = site.function;
      top->flags = site.flags;
    }
  }
  innermost = top;
  shared = run;
  return static_cast<size_t>(slot - slots.data());
}

}  // namespace

void Nesting::follow(Ring& ring, Ticks limit, SiteTable& sites, size_t most) {
  Sampler& sampler = sites.sampler();
  for (size_t done = 0; done <= most && ring.last_time() < limit;) {
    const std::span<abi::Record> slots =
        ring.stretch(std::min(kBatch, frames_.size() - depth_ - 1));
    trace::EventBuffer::Cursor out = out_->open((kLongestChain + 1) * slots.size());
    Frame* frame = &top();
    Ticks last = ring.last_time();
    const auto take_timed = [&](auto run) {
      const size_t taken = take_run(ring, slots, sites.all(), frame, run);
      out = run.out();
      last = run.last();
      return taken;
    };
    size_t taken = 0;
    if (!sampler.is_open()) {
      taken = take_timed(TimedRun<false>(out, last, limit, time_mask_, sampler));
    } else if (!abi::is_bare(ring.peek().claim)) {
      taken = take_timed(TimedRun<true>(out, last, limit, time_mask_, sampler));
    } else {
      BareRun run(out.next_op());
      taken = take_run(ring, slots, sites.all(), frame, run);
      out.put_bare_until(run.end());
    }
    out_->close(out);
    depth_ = static_cast<size_t>(frame - frames_.data());
    ring.skip(taken, last);
    done += taken;
    if (taken == slots.size() && taken < kBatch && depth_ + kBatch >= frames_.size()) {
      frames_.resize(std::max(frames_.size() * 2, kBatch));  // This thread is a busy one.
    } else if (taken == 0 || (taken < slots.size() && !sampler.is_open())) {
      return;
    }
  }
}

}  // namespace sonde::capture
