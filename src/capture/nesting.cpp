#include "capture/nesting.h"

#include <algorithm>

namespace sonde::capture {
namespace {

using trace::Op;

// What untraced code, or a signal's frame, may put between two frames of one stack.
constexpr uint64_t kUntracedFrames = 65536 * kByte;
constexpr uint64_t kLargestFrame = (uint64_t{1} << 30) * kByte;

constexpr bool is_above(StackPointer a, StackPointer b) { return static_cast<int64_t>(a - b) > 0; }

// On i386 a function may pop its arguments as it returns, and so end higher than it began. The
// frame is the nearest below the exit; unless it is `nested`, it may be on another stack.
bool ends(uint64_t exit, const Frame& frame, bool nested) {
  const uint64_t popped = exit - frame.exit;
  return popped % kByte == 0 && popped <= (nested ? UINT16_MAX : 256) * kByte;
}

// No traced frame can lie between a caller and its callee, so any that seem to were left. They are
// few, since they lie within the arguments that the caller has pushed.
size_t depth_of_caller(std::span<const Frame> above, FunctionId caller, uint64_t distance) {
  if (caller == 0 || distance >= kLargestFrame) return 0;
  for (size_t depth = above.size(); depth > 0; --depth) {
    if (above[depth - 1].code == caller) return depth;
    if (distance >= kPlainFrame || above[depth - 1].sp - above.back().sp >= kPlainFrame) break;
  }
  return 0;
}

bool has_frame_at(std::span<const Frame> frames, StackPointer sp) {
  return std::ranges::find(frames, sp, &Frame::sp) != frames.end();
}

bool is_parked(const Fibers& fibers, StackPointer sp) {
  const auto fiber = fibers.parked.lower_bound(sp);
  return fiber != fibers.parked.end() && has_frame_at(fiber->second, sp);
}

}  // namespace

bool Nesting::take(uint64_t claim, Ticks time, CallSite& site, Fibers& fibers, bool in_turn,
                   Sampler& sampler) {
  is_bare_ = abi::is_bare(claim);
  is_plain_ = true;
  const bool is_taken = take_any(claim & ~abi::kBare, time, site, fibers, in_turn, sampler);
  is_bare_ = false;
  if (!is_plain_) sampler.keep_timed(abi::index_of(claim));
  return is_taken;
}

bool Nesting::take_any(uint64_t claim, Ticks time, CallSite& site, Fibers& fibers, bool in_turn,
                       Sampler& sampler) {
  const StackPointer sp = stack_pointer_of(claim);
  time.value &= time_mask_;
  if ((site.flags & CallSite::kOnlyMarks) != 0) {
    return (site.flags & abi::kTail) != 0 ||
           settle({sp, 0, site.caller}, time, fibers, in_turn) != Settled::kNotNow;
  }
  if (abi::kind_of(claim) == abi::Kind::kExit) {
    const Settled settled = settle({sp, claim, site.caller}, time, fibers, in_turn);
    if (settled == Settled::kNotNow) return false;
    if (settled != Settled::kAtFrame) {
      if ((site.flags & CallSite::kReturnsTwice) == 0) lost_track_ = true;
      return true;
    }
    while ((top().flags & Frame::kTail) != 0) {
      if (!is_bare_ && top().start <= time)
        sampler.saw_tail_call(top().function, top().start, time);
      pop(Op::kExit, time);
    }
    if (!is_bare_ && top().start <= time) sampler.saw(abi::index_of(claim), top().start, time);
    pop(Op::kExit, time);
    return true;
  }
  if ((site.flags & abi::kTail) == 0) return enter(claim, time, site, fibers, in_turn);

  // A switch of fibers may leave its own stub in the link register, and start a function with that.
  const bool is_astray =
      depth_ != 0 && top().sp - sp + kPlainFrame >= 2 * kPlainFrame && !has_frame_at(frames(), sp);
  if (is_astray && !in_turn) return false;
  const bool starts_fiber = is_astray && !is_parked(fibers, sp);
  if (!starts_fiber && (depth_ == 0 || top().sp != sp)) {
    if (settle({sp - kByte}, time, fibers, in_turn) == Settled::kNotNow) return false;
  }
  if (depth_ != 0 && top().sp == sp) {
    enter_tail(sp, time, site);
    return true;
  }
  // The jumper's entry was lost, and its exit will not be recognised.
  const CallSite orphan{
      .function = site.function,
      .id = catalog_->call_site(site.function, std::nullopt, 0),
      .flags = static_cast<uint8_t>(abi::kUntimed | (starts_fiber ? abi::kNotCalled : 0))};
  // A fiber's first function never returns, so it may call with nothing pushed.
  return enter(starts_fiber ? claim + kByte : claim, time, orphan, fibers, true);
}

bool Nesting::enter(uint64_t claim, Ticks time, const CallSite& site, Fibers& fibers,
                    bool in_turn) {
  const StackPointer sp = stack_pointer_of(claim);
  uint8_t flags = (site.flags & abi::kUntimed) != 0 ? Frame::kUntimed : 0;
  if ((site.flags & abi::kSignal) != 0) {
    flags |= enter_handler(sp, time);
  } else {
    const bool starts_fiber = (site.flags & abi::kNotCalled) != 0 ||
                              (site.from_odd_code && (top().flags & Frame::kUntimed) == 0 &&
                               top().sp - sp - 1 >= kPlainFrame);
    const Settled settled =
        starts_fiber ? Settled::kElsewhere : settle({sp, 0, site.caller}, time, fibers, in_turn);
    if (settled == Settled::kNotNow) return false;
    if (settled == Settled::kElsewhere) {
      if (depth_ != 0) {
        if (!in_turn) return false;
        fibers.exist = true;
        is_plain_ = false;
        leave_runs_above(0, time, fibers);
        fibers.parked.erase(sp);  // One that was never finished.
      }
      flags |= Frame::kRoot;
    }
  }
  push({exit_of(claim), sp, shown(time), site.id, site.function, site.function, flags});
  out_->enter(site.id, shown(time));
  return true;
}

// A handler is a child of whatever it interrupts, on the same stack or not.
uint8_t Nesting::enter_handler(StackPointer sp, Ticks time) {
  if (depth_ != 0) {
    const std::span<const Frame> frames = run(roots_.size() - 1);
    const Place place = place_in(frames, {sp});
    if (place.fit != Fit::kNone && place.kept == frames.size()) return 0;
    if ((frames[0].flags & Frame::kSignal) != 0 && frames[0].sp == sp) {
      unwind_to(roots_.back(), time);  // The last one left by siglongjmp.
    }
  }
  return Frame::kRoot | Frame::kSignal;
}

void Nesting::enter_tail(StackPointer sp, Ticks time, CallSite& site) {
  if (site.caller != top().code) {
    site.caller = top().code;
    site.id = catalog_->implements(site.function, site.caller)
                  ? CallSite::kAbsorbed
                  : catalog_->call_site(site.function, std::nullopt, top().function);
    site.op = site.flags == abi::kTail && site.function != site.caller ? op_for(site.id) : 0;
  }

  size_t first = depth_;
  while ((frames_[first].flags & Frame::kTail) != 0) --first;
  const uint8_t untimed = (site.flags & abi::kUntimed) != 0 ? Frame::kUntimed : 0;
  for (size_t i = first; i <= depth_; ++i) frames_[i].flags |= untimed;
  if (site.id == CallSite::kAbsorbed) {
    top().code = site.function;
    return;
  }

  Frame frame{0,
              sp,
              shown(time),
              site.id,
              site.function,
              site.function,
              static_cast<uint8_t>(Frame::kTail | untimed)};
  // A chain that comes back to a function folds: the new call takes the place of the earlier one.
  for (size_t i = first; i <= depth_; ++i) {
    if (frames_[i].code != site.function) continue;
    frame.exit = frames_[i].exit;
    frame.flags = frames_[i].flags;
    while (depth_ >= i) pop(Op::kExit, time);
  }
  push(frame);
  out_->enter(site.id, shown(time));
}

Nesting::Place Nesting::place_in(std::span<const Frame> run, const Probe& probe) {
  const auto below = std::ranges::partition_point(
      run, [&](const Frame& frame) { return is_above(frame.sp, probe.sp); });
  Place place{.kept = static_cast<size_t>(below - run.begin())};
  place.distance = place.kept == 0 ? probe.sp - run[0].sp : below[-1].sp - probe.sp;
  // With a link register, a function that never returns may call with nothing pushed.
  const auto level = std::span(below, std::find_if(below, run.end(), [&](const Frame& frame) {
                                 return frame.sp != below->sp;
                               }));
  const auto ended = std::ranges::find_if(level, [&](const Frame& frame) {
    return probe.exit != 0 && ends(probe.exit, frame, place.kept != 0);
  });
  const auto caller = std::ranges::find(level, probe.caller, &Frame::code);
  if (ended != level.end()) {
    place.fit = Fit::kExact;
    place.kept += static_cast<size_t>(ended - level.begin());
  } else if (const size_t kept =
                 depth_of_caller(run.first(place.kept), probe.caller, place.distance)) {
    place.fit = Fit::kCaller;
    place.kept = kept;
  } else if (probe.caller != 0 && caller != level.end() && caller->sp == probe.sp) {
    place.fit = Fit::kCaller;
    place.kept += static_cast<size_t>(caller - level.begin()) + 1;
  } else if (place.kept != 0 && below != run.end()) {
    place.fit = Fit::kBetween;
  } else if (place.distance < kUntracedFrames) {
    place.fit = Fit::kNear;
  }
  return place;
}

std::span<const Frame> Nesting::run(size_t index) const {
  const size_t end = index + 1 < roots_.size() ? roots_[index + 1] : depth_;
  return frames().subspan(roots_[index], end - roots_[index]);
}

// Makes the frame that the record fits best the innermost: for an exit its own, else its parent.
Nesting::Settled Nesting::settle(const Probe& probe, Ticks time, Fibers& fibers, bool in_turn) {
  Place best;
  size_t index = 0;
  for (size_t i = roots_.size(); i-- > 0;) {
    const Place place = place_in(run(i), probe);
    if (place.fit == Fit::kNone || !place.beats(best)) continue;
    best = place;
    index = i;
  }
  const bool certain = best.fit == Fit::kExact && index + 1 == roots_.size();
  const bool doubtful_exit = probe.exit != 0 && best.fit < Fit::kCaller;
  if (!certain && !in_turn && (fibers.exist || doubtful_exit)) return Settled::kNotNow;

  const auto fiber = certain ? fibers.parked.end() : fibers.parked.lower_bound(probe.sp);
  const Place parked = fiber == fibers.parked.end() ? Place() : place_in(fiber->second, probe);
  if (parked.fit >= Fit::kCaller && parked.beats(best)) {
    const std::vector<Frame> frames = std::move(fiber->second);
    fibers.parked.erase(fiber);
    leave_runs_above(0, time, fibers);
    index = roots_.size();
    best = parked;
    for (const Frame& frame : frames) resume(frame, time);
  } else if (best.fit == Fit::kNone) {
    return Settled::kElsewhere;
  } else {
    leave_runs_above(index, time, fibers);
  }

  size_t depth = roots_[index] + best.kept;
  if (best.fit == Fit::kExact) {
    for (++depth; depth < depth_ && (frames_[depth + 1].flags & Frame::kTail) != 0;) ++depth;
  }
  unwind_to(depth, time);
  return best.fit == Fit::kExact ? Settled::kAtFrame : Settled::kInRun;
}

void Nesting::leave_runs_above(size_t index, Ticks time, Fibers& fibers) {
  while (roots_.size() > index + 1) {
    const std::span<const Frame> frames = run(roots_.size() - 1);
    if ((frames[0].flags & Frame::kSignal) != 0) {
      unwind_to(roots_.back(), time);
      continue;
    }
    std::vector<Frame>& parked = fibers.parked[frames[0].sp];
    parked.assign(frames.begin(), frames.end());
    for (Frame& frame : parked) {
      if (frame.start != Frame::kUnknown) frame.start = {std::max(time, frame.start) - frame.start};
      pop(Op::kSuspend, time);
    }
  }
}

void Nesting::saw_stack_pointer(RunAddress sp, Ticks time) {
  while ((top().flags & Frame::kUntimed) != 0 &&
         sp.value * kByte - top().sp - 1 < kUntracedFrames) {
    pop(Op::kExitUntimed, time);
  }
}

void Nesting::unwind_all(Ticks time) { unwind_to(0, time); }

void Nesting::inherit(std::span<const Frame> frames, Ticks time) {
  for (Frame frame : frames) {
    frame.start = Frame::kUnknown;
    resume(frame, time);
  }
}

void Nesting::push(const Frame& frame) {
  const bool is_root = depth_ == 0 || (frame.flags & Frame::kRoot) != 0;
  if (is_root) roots_.push_back(depth_);
  if (++depth_ + 1 >= frames_.size()) frames_.resize(2 * frames_.size());
  top() = frame;
  if (is_root) top().flags |= Frame::kRoot;
}

void Nesting::resume(Frame frame, Ticks time) {
  is_plain_ = false;
  const bool known = frame.start != Frame::kUnknown;
  out_->resume(frame.site, known ? std::optional(frame.start.value) : std::nullopt, time);
  if (known) frame.start = time - frame.start.value;
  push(frame);
}

void Nesting::pop(Op op, Ticks time) {
  const Frame& frame = frames_[depth_--];
  uint8_t flags = frame.flags;
  // One that was open at the attach has no length anyway, and is no call that could not be timed.
  if (frame.exit == 0 && (flags & Frame::kTail) == 0) {
    flags &= ~Frame::kUntimed;
    if (op != Op::kSuspend) op = Op::kExit;
  }
  if ((flags & Frame::kRoot) != 0) roots_.pop_back();
  if (op != Op::kExit && (flags & Frame::kUntimed) == 0) {
    is_plain_ = false;
    if (is_bare_) catalog_->sampled(frame.function);
  }
  out_->put((flags & Frame::kUntimed) != 0 && op != Op::kSuspend ? Op::kExitUntimed : op,
            shown(time));
}

void Nesting::unwind_to(size_t depth, Ticks time) {
  while (depth_ > depth) pop(Op::kUnwind, time);
}

}  // namespace sonde::capture
