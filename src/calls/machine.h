// The stack machine: one thread's events in, calls out.
//
// Every answer that sonde gives passes through here, at a few nanoseconds per call, and yet the
// stream has many special cases. So there are two paths. run_plain() knows only an ordinary entry
// and an ordinary return, has the visitor inlined, and leaves at the first sign of anything else;
// step() handles one event of any kind. A frame that needs more than a plain return has a flag.
//
// The tracer's pauses cost the plain path nothing: the machine keeps a clock that stands still
// during them, and measures every duration on that. The probes are counted beside it, as each call
// ends, and what that count grew by during a call is taken out of its duration.
#pragma once

#include <algorithm>
#include <utility>
#include <vector>

#include "base/error.h"
#include "calls/call.h"
#include "trace/columns.h"

namespace sonde::calls {

template <typename V>
class Machine {
 public:
  Machine(const SiteRoles& sites, V& visitor)
      : sites_(sites),
        visitor_(visitor),
        own_accounts_(sites.probes),
        accounts_(own_accounts_),
        stack_(kUsualFrames) {}
  // For one of many threads that are followed at once. They share `accounts`, which may grow.
  Machine(const SiteRoles& sites, V& visitor, std::vector<ProbeAccount>& accounts)
      : sites_(sites), visitor_(visitor), accounts_(accounts), stack_(16) {}

  // The plain path runs only as many events at a time as there are free frames.
  void expect(size_t events) {
    const auto depth = top_ - stack_.data();
    stack_.resize(std::max(stack_.size(), std::min(events / 16, kUsualFrames)));
    top_ = stack_.data() + depth;
  }

  // The sites that are open, outermost first.
  [[nodiscard]] std::vector<SiteId> stack() const {
    std::vector<SiteId> sites;
    sites.reserve(static_cast<size_t>(top_ - stack_.data()));
    for (const Frame* frame = stack_.data(); frame != top_;) sites.push_back((++frame)->site);
    return sites;
  }

  [[nodiscard]] std::vector<OpenCall> save() const {
    std::vector<OpenCall> calls;
    for (const Frame* frame = stack_.data() + 1; frame <= top_; ++frame) {
      calls.push_back({frame->site, (frame->flags & kOnHost) != 0});
    }
    return calls;
  }
  // Between reset() and open().
  void restore(const std::vector<OpenCall>& calls) {
    for (const OpenCall& call : calls) push(call.site, call.on_host ? uint32_t{kOnHost} : 0);
  }

  // Shows the visitor what it would hear if the thread ended at `time`, and stays as it is.
  [[nodiscard]] ThreadTimes preview_end(Ticks time) const {
    Machine copy = *this;
    copy.top_ = copy.stack_.data() + (top_ - stack_.data());
    copy.pass_to(time);
    copy.leave_all(Ending::kOpen);
    return copy.times();
  }

  // Starts a thread with an empty stack. The visitor hears nothing until open().
  void reset(Ticks time) {
    top_ = stack_.data();
    *top_ = {.flags = kBottom};
    clock_ = 0;
    probe_ticks_ = 0;
    clock_zero_ = time;
    open_ = false;
  }

  // Shows the visitor the calls that are open, as not counted, and all that follows.
  void open() {
    open_ = true;
    tracer_ticks_ = 0;
    for (Frame* frame = stack_.data(); frame <= top_; ++frame) {
      frame->start = clock_;
      frame->children = 0;
      frame->probes_before = probe_ticks_;
      frame->owed = 0;
      if ((frame->flags & kBottom) != 0) continue;
      frame->flags |= kPartial;
      announce(*frame, false);
    }
  }

  [[nodiscard]] bool is_open() const { return open_; }
  [[nodiscard]] Ticks now() const { return clock_zero_ + clock_; }
  [[nodiscard]] uint64_t tracer_ticks() const { return tracer_ticks_; }
  [[nodiscard]] bool empty() const { return top_ == stack_.data(); }

  void pass_to(Ticks time) {
    if (time > now()) pass(time - now());
  }
  // The time in between is nobody's.
  void jump_to(Ticks time) { clock_zero_ = time - clock_; }

  // Runs the events before index `end`.
  void run(trace::EventCursor& events, size_t end) {
    while (events.index < end) {
      if (!hidden()) open_ ? run_open(events, end) : run_plain<Pass::kSkip>(events, end);
      if (events.index < end) step(events.next());
    }
  }

  // Like run(), but stops as soon as the stack is empty. The first call must have had a step().
  void run_call(trace::EventCursor& events) {
    while (!events.done() && !empty()) {
      stack_[1].flags |= kWatched;
      if (!hidden()) run_open(events, events.columns->count);
      if (!events.done()) step(events.next());
    }
  }

  void step(const trace::Event& event) {
    using trace::Op;
    pass(event.delta);
    switch (event.op) {
      case Op::kEnterWide:
        enter(event.site);
        top_->flags |= event.is_bare ? uint32_t{kBareEntry} : 0;
        return;
      case Op::kResume:
        push(known(event.site), event.ticks_run ? kResumed : kPartial);
        top_->earlier = event.ticks_run.value_or(0);
        return;
      case Op::kExit:
        return leave(Ending::kReturned, event.is_bare);
      case Op::kUnwind:
        return leave(Ending::kUnwound, event.is_bare);
      case Op::kExitUntimed:
        return leave(Ending::kUntimed, event.is_bare);
      case Op::kSuspend:
        return leave(Ending::kSuspended, event.is_bare);
      case Op::kDetail:
        if (open_ && !empty() && !hidden()) visitor_.detail(top_->data, event.detail);
        return;
      case Op::kMark:
        return;
    }
  }

  void leave_all(Ending ending) {
    while (!empty()) leave(ending);
  }

  // Since open(). The stack must be empty.
  [[nodiscard]] ThreadTimes times() const {
    const uint64_t own = clock_ - top_->start;
    const uint64_t outside = own - top_->children;
    const uint64_t paid = std::min(outside, top_->owed >> ProbeAccount::kFractionBits);
    return {.wall = own + tracer_ticks_,
            .outside = outside - paid,
            .tracer = tracer_ticks_,
            .probes = probe_ticks_ + paid};
  }

 private:
  enum Flag : uint32_t {
    kBottom = 1,
    kResumed = 2,    // It ran for `earlier` ticks before.
    kPartial = 4,    // It ran before, for an unknown time.
    kHidden = 8,     // The tracer's. It carries its parent's data, for any calls inside it.
    kOnHidden = 16,  // A signal handler, which interrupted the tracer.
    kOnHost = 32,    // The frame below goes with it.
    kWatched = 64,
    kBareEntry = 128,
  };

  enum class Pass : uint8_t {
    kSkip,  // Before open().
    kRaw,
    kCorrect,
    kAny,  // Either of those two, where not every call is timed.
  };

  struct Frame {
    uint64_t start = 0;
    uint64_t children = 0;
    uint64_t owed = 0;  // For the probes of its children.
    uint64_t probes_before = 0;
    uint64_t earlier = 0;
    SiteId site = 0;
    uint32_t flags = 0;
    [[no_unique_address]] typename V::Data data{};
  };

  Machine(const Machine&) = default;

  static constexpr size_t kUsualFrames = 4096;
  // No real stack comes near this. It keeps a small, malformed file from taking all memory.
  static constexpr size_t kMostFrames = size_t{1} << 24;

  void run_open(trace::EventCursor& events, size_t end) {
    if (events.columns->has_bare) bare_cost_ = events.columns->bare_cost;
    if (events.columns->has_bare || !sites_.times_functions)
      return run_plain<Pass::kAny>(events, end);
    accounts_.empty() ? run_plain<Pass::kRaw>(events, end) : run_plain<Pass::kCorrect>(events, end);
  }

  template <Pass kPass>
  [[gnu::noinline, gnu::flatten]] void run_plain(trace::EventCursor& events, size_t end) {
    constexpr bool kOpen = kPass != Pass::kSkip;
    constexpr bool kAny = kPass == Pass::kAny;
    const bool corrects = kAny ? !accounts_.empty() : kPass == Pass::kCorrect;
    const bool only_counts = kAny && !sites_.times_functions;
    const uint8_t* const bare =
        kAny && events.columns->has_bare ? events.columns->bare.data() : nullptr;
    const uint16_t* const ops = events.columns->ops.data();
    const uint16_t* const deltas = events.columns->deltas.data();
    const Role* const roles = sites_.roles.data();
    const uint64_t* longs = events.longs;
    V& visitor = visitor_;
    Frame* top = top_;
    ProbeAccount* const accounts = accounts_.data();
    uint64_t clock = clock_;
    uint64_t probes = corrects ? probe_ticks_ : 0;
    size_t index = events.index;
    // Even if all are entries, this many fit.
    end = std::min(end, index + static_cast<size_t>(&stack_.back() - top));

    const auto enter = [&](Frame& frame, Frame& parent, SiteId site) {
      frame.flags = bare != nullptr && bare[index] != 0 ? uint32_t{kBareEntry} : 0;
      clock += trace::read_delta(deltas[index++], longs);
      frame.start = clock;
      frame.children = 0;
      if (corrects) {
        frame.owed = 0;
        frame.probes_before = probes;
      }
      frame.site = site;
      if (kOpen) visitor.enter(frame.data, parent.data, {site, clock_zero_ + clock, true});
    };
    const auto leave = [&](Frame& frame, Frame& parent) {
      const bool is_bare = bare != nullptr && bare[index] != 0;
      clock += trace::read_delta(deltas[index++], longs);
      if (!kOpen) return;
      const bool is_timed = !only_counts || roles[frame.site] != Role::kFunction;
      uint64_t ticks = is_timed ? clock - frame.start : frame.children;
      uint64_t self = ticks - frame.children;
      parent.children += ticks;
      uint64_t probes_inside = 0;
      if (corrects) {
        if (!is_timed) parent.owed += std::exchange(frame.owed, 0);
        const unsigned cost =
            kAny ? cost_of(frame.flags != 0) + cost_of(is_bare) : ProbeAccount::kBoth;
        const uint64_t paid = accounts[frame.site].settle(self, frame.owed, cost, parent.owed);
        self -= paid;
        probes += paid;
        probes_inside = probes - frame.probes_before;
        ticks -= probes_inside;
      }
      visitor.leave(frame.data, parent.data,
                    {frame.site, clock_zero_ + clock, Ending::kReturned, ticks, self, is_timed,
                     ticks, probes_inside, 1, is_timed ? 0U : 1U, is_timed});
    };

    while (index + 1 < end) {  // NOLINT(bugprone-infinite-loop): enter and leave advance it.
      if (const uint32_t op = ops[index]; op >= trace::kFirstSiteOp) {
        const SiteId site = op - trace::kFirstSiteOp;
        if (roles[site] > Role::kEvent) [[unlikely]] {
          break;
        }
        if (ops[index + 1] == 0) {  // Most calls make no other, and their frame can be registers.
          Frame leaf;
          enter(leaf, *top, site);
          leave(leaf, *top);
        } else {
          enter(top[1], *top, site);
          ++top;
        }
      } else {
        if ((op | (top->flags & ~(kAny ? uint32_t{kBareEntry} : 0))) != 0) [[unlikely]] {
          break;
        }
        leave(*top, top[-1]);
        --top;
      }
    }
    events.index = index;
    events.longs = longs;
    top_ = top;
    clock_ = clock;
    if (corrects) probe_ticks_ = probes;
  }

  [[nodiscard]] unsigned cost_of(bool is_bare) const {
    return is_bare ? bare_cost_ : trace::kTimedCost;
  }

  [[nodiscard]] bool hidden() const { return (top_->flags & kHidden) != 0; }

  [[nodiscard]] SiteId known(SiteId site) const {
    const bool unknown = site >= sites_.roles.size() || sites_.roles[site] == Role::kUnknown;
    return unknown ? sites_.unknown : site;
  }

  void pass(uint64_t ticks) {
    if (hidden()) {
      if (open_ && ticks > 0) visitor_.paused(top_->data, Range<Ticks>{now(), now() + ticks});
      tracer_ticks_ += ticks;
      clock_zero_ = clock_zero_ + ticks;
    } else {
      clock_ += ticks;
    }
  }

  void enter(SiteId site) {
    site = known(site);
    // An event inside a system call belongs to that, wherever the instruction pointer was.
    const bool needs_host = sites_.roles[site] == Role::kHosted &&
                            (empty() || sites_.roles[top_->site] == Role::kFunction);
    if (needs_host) push(sites_.hosts.at(site), kPartial);
    push(site, needs_host ? uint32_t{kOnHost} : 0);
  }

  void push(SiteId site, uint32_t flags) {
    const Role role = sites_.roles[site];
    if (role == Role::kTracer || (hidden() && role != Role::kFunction)) {
      flags |= kHidden;
    } else if (hidden()) {
      flags |= kOnHidden;
    }
    const auto depth = static_cast<size_t>(top_ - stack_.data()) + 1;
    if (depth * 2 > stack_.size() && stack_.size() < kMostFrames) stack_.resize(stack_.size() * 2);
    if (depth == stack_.size()) fail("calls nest {} deep, which is more than sonde follows", depth);
    top_ = &stack_[depth];
    *top_ = {.start = clock_, .probes_before = probe_ticks_, .site = site, .flags = flags};
    if (open_) announce(*top_, (flags & (kResumed | kPartial)) == 0);
  }

  void announce(Frame& frame, bool counted) {
    Frame& parent = (&frame)[-1];
    if ((frame.flags & kHidden) != 0) {
      frame.data = parent.data;
    } else {
      visitor_.enter(frame.data, parent.data, {frame.site, now(), counted});
    }
  }

  void leave(Ending ending, bool is_bare = false) {
    if (empty()) return;  // Its entry was in a damaged chunk.
    const bool on_host = (top_->flags & kOnHost) != 0;
    pop(ending, is_bare);
    if (on_host) pop(ending, is_bare);
  }

  void pop(Ending ending, bool is_bare) {
    Frame& frame = *top_--;
    if (!open_) return;
    Frame& parent = *top_;
    const uint32_t flags = frame.flags;
    if ((flags & kHidden) != 0) {
      parent.children += frame.children;
      parent.data = frame.data;
      return;
    }
    const bool is_untimed =
        ending == Ending::kUntimed ||
        (!sites_.times_functions && sites_.roles[frame.site] == Role::kFunction);
    const uint64_t ticks = is_untimed ? frame.children : clock_ - frame.start;
    parent.children += ticks;
    const uint64_t self = ticks - frame.children;
    uint64_t paid = 0;
    if (!accounts_.empty()) {
      const unsigned probes =
          ((flags & (kResumed | kPartial)) == 0 ? cost_of((flags & kBareEntry) != 0) : 0) +
          (ending == Ending::kReturned ? cost_of(is_bare) : 0);
      // The caller gets an untimed call's own time, and so all that is owed on it.
      if (is_untimed) parent.owed += std::exchange(frame.owed, 0);
      paid = accounts_[frame.site].settle(self, frame.owed, probes, parent.owed);
    }
    probe_ticks_ += paid;
    const uint64_t probes = probe_ticks_ - frame.probes_before;
    const bool ended =
        ending == Ending::kReturned || ending == Ending::kUnwound || ending == Ending::kOpen;
    const bool whole = ended && !is_untimed && (flags & kPartial) == 0;
    const uint64_t earlier = (flags & kResumed) != 0 ? frame.earlier : 0;
    visitor_.leave(
        frame.data, parent.data,
        {frame.site, now(), ending, ticks - probes, self - paid, whole, earlier + ticks - probes,
         probes, 1, is_untimed && ending != Ending::kSuspended ? 1U : 0U, !is_untimed});
  }

  const SiteRoles& sites_;
  V& visitor_;
  std::vector<ProbeAccount> own_accounts_;
  std::vector<ProbeAccount>& accounts_;  // By site.
  std::vector<Frame> stack_;
  Frame* top_ = nullptr;
  uint64_t clock_ = 0;  // Stands still while the tracer has the thread.
  Ticks clock_zero_;
  uint64_t tracer_ticks_ = 0;
  uint64_t probe_ticks_ = 0;  // Of the calls that have ended.
  uint32_t bare_cost_ = 0;    // As in the latest Columns that had one.
  bool open_ = false;
};

}  // namespace sonde::calls
