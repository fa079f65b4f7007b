#include "capture/task.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

namespace sonde::capture {

Task::Task(Streams& streams, trace::Thread identity, Ticks start)
    : streams_(&streams),
      identity_(std::move(identity)),
      events_(identity_.id, start),
      flow_(streams.host, events_),
      nesting_(streams.catalog, events_, streams.grain) {
  streams_->writer.add(identity_);
}

void Task::drain(Ticks limit, bool all) {
  if (draining_ || rings_.empty()) return;
  draining_ = true;
  Ring& ring = rings_.back()->ring;
  if (!streams_->holds_back) ring.open_gate();
  // No more than one lap, whatever the program does to the ring.
  for (const uint64_t end = ring.position() + ring.size(); ring.position() < end && !gone_;) {
    if (has_chunk()) {
      ring.publish();
      flush();
    }
    const bool needs_gate = streams_->holds_back && !ring.has_gate();
    if (!flow_.in_kernel() && !needs_gate) {
      if (abi::kind_of(ring.peek().claim) != abi::Kind::kSyscall) {
        nesting_.follow(ring, limit, space_->sites,
                        streams_->chunk_events - std::min(events_.size(), streams_->chunk_events));
      }
      if (!flow_.uses_tracepoints() && take_plain_syscall(ring, limit)) continue;
    }
    const auto [claim, ticks] = ring.peek();
    const abi::Kind kind = abi::kind_of(claim);
    if (kind == abi::Kind::kFree || (!all && Ticks{ticks} >= limit)) break;
    const bool is_call =
        kind == abi::Kind::kEnter || kind == abi::Kind::kExit || abi::is_bare(claim);
    // A record may lack its time yet. Or its probe read the clock and was then interrupted, and we
    // are not at the end of that interruption. It waits until a later record shows that it must
    // not.
    const bool interrupted = is_call ? flow_.in_kernel()
                                     : kind == abi::Kind::kSyscall && flow_.is_interrupted() &&
                                           !flow_.uses_tracepoints();
    const bool early = Ticks{ticks} < (interrupted ? events_.last() : ring.last_time());
    if (early && !all && !ring.goes_on_before(limit)) break;

    const Ticks time = std::max(std::min(Ticks{ticks}, limit), ring.last_time());
    needs_gate ? ring.close_gate(time) : ring.consume(time);
    is_call ? take_call(claim, time) : take_other(claim, time);
  }
  ring.publish();
  if (gone_) release_rings();
  draining_ = false;
}

// An estimate needs a time on either side, so a chunk goes on to the next sample.
bool Task::has_chunk() const {
  return events_.size() >= streams_->chunk_events * (events_.ends_timed() ? 1 : 3);
}

void Task::take_call(uint64_t claim, Ticks time) {
  leave_kernel(time);
  const uint32_t number = abi::index_of(claim);
  const bool alone = space_->tasks.size() == 1;
  CallSite* site = space_->sites.find(number);
  Sampler& sampler = space_->sites.sampler();
  if (site != nullptr && nesting_.take(claim, time, *site, space_->fibers, alone, sampler)) return;

  // Another thread has defined the site, or has had the fiber. That lies earlier in its ring.
  for (Task* other : space_->tasks) other->advance(time + 1);
  site = space_->sites.find(number);
  if (site == nullptr) {
    // A stub of an earlier recording may return.
    if (abi::kind_of(claim) != abi::Kind::kExit || space_->layout.left_behind.empty()) ++lost_;
  } else {
    nesting_.take(claim, time, *site, space_->fibers, true, sampler);
  }
}

void Task::take_other(uint64_t claim, Ticks time) {
  const uint32_t index = abi::index_of(claim);
  switch (abi::kind_of(claim)) {
    case abi::Kind::kSite:
      if (!space_->sites.define(claim, space_->layout, streams_->catalog)) ++lost_;
      return;
    case abi::Kind::kSyscall:
      return take_syscall(claim, time);
    case abi::Kind::kUnpause:
      return resume(time);
    case abi::Kind::kFork:
      last_token_ = index;
      space_->forks[index] = {
          {nesting_.frames().begin(), nesting_.frames().end()},
          space_->layout,
          space_->fibers,
          flow_.uses_tracepoints() || space_->syscalls.mode() == 0
              ? nullptr
              : flow_.files().bequeath(abi::payload_of(claim), streams_->host.ns_at(time))};
      return;
    case abi::Kind::kForkOver:
      if (auto fork = space_->forks.extract(index)) {
        const std::shared_ptr<Task> guest = fork.mapped().guest.lock();
        if (guest == nullptr || guest->space_ != space_ || guest->draining_) return;
        guest->drain_all(time);
        guest->release_rings();
        guest->gone_ = !guest->exec_is_expected;
      }
      return;
    case abi::Kind::kPathBytes:
      for (uint64_t bytes = claim >> abi::kIndexShift; bytes != 0; bytes >>= 8) {
        if (path_.size() < 2 * abi::kLongestPath) path_ += static_cast<char>(bytes);
      }
      return;
    case abi::Kind::kText:
      // Unless a handler's came between.
      if (path_.size() == index) take_text(static_cast<abi::Text>(abi::payload_of(claim)));
      return path_.clear();
    case abi::Kind::kMapped: {
      const RunAddress begin{abi::payload_of(claim) * abi::kUnit};
      return space_->layout.tracer.add({begin, begin + index * abi::kUnit}, std::nullopt);
    }
    case abi::Kind::kProbeCost:
      return take_probe_cost(static_cast<abi::Probes>(index),
                             static_cast<double>(abi::payload_of(claim)) / abi::kCalibrationEvents);
    case abi::Kind::kGone:
      gone_ = true;
      return;
    default:
      ++lost_;
  }
}

void Task::take_probe_cost(abi::Probes probes, double ticks) {
  const bool is_bare = probes >= abi::Probes::kBareCalls;
  if (is_bare) space_->sites.sampler().allow(probes);
  streams_->catalog.probe_cost(is_bare                         ? &ProbeCosts::bare_call
                               : probes == abi::Probes::kCalls ? &ProbeCosts::call
                                                               : &ProbeCosts::syscall,
                               ticks);
}

void Task::take_text(abi::Text what) {
  if (what == abi::Text::kThreadName) return rename(path_);
  if (path_.ends_with("/comm")) streams_->host.expect_renames();
  flow_.opened(path_);
}

void Task::handle(const kernel::Event& event, Ticks time) {
  advance(time);
  if (began_) return;
  const bool has_registers =
      event.kind == kernel::Kind::kSyscallEnter || event.kind == kernel::Kind::kFaultBegin;
  if (has_registers && !flow_.in_kernel()) nesting_.saw_stack_pointer(event.sp, time);
  flow_.handle(event, time);
  drop_old_program();
  if (has_chunk()) flush();
}

void Task::pause(Ticks time) {
  advance(time);
  if (!began_ && !std::exchange(paused_, true)) flow_.pause(time);
}

void Task::resume(Ticks time) {
  if (began_) {
    events_ = trace::EventBuffer(identity_.id, time);
    std::exchange(began_, nullptr)(time);
  }
  if (std::exchange(paused_, false)) flow_.resume(time);
  drop_old_program();
}

void Task::leave_kernel(Ticks time) {
  if (flow_.in_kernel()) flow_.close_all(time);
  paused_ = false;
  drop_old_program();
}

// Its calls last until the execve that they made is over.
void Task::drop_old_program() {
  if (!has_old_program_ || flow_.in_kernel()) return;
  has_old_program_ = false;
  nesting_.unwind_all(events_.last());
}

void Task::start_anew(Ticks time) {
  drain_all(time);
  leave_space();
  flow_.exec_succeeded(time, std::exchange(goes_blind_, false));
  syscalls_ = {};
  lost_agent = {};
  has_old_program_ = true;
  gone_ = false;
  drop_old_program();
}

void Task::enter_space(std::shared_ptr<AddressSpace> space) {
  if (space == space_) return;
  leave_space();
  space_ = std::move(space);
  if (space_ == nullptr) return;
  space_->tasks.push_back(this);
  if (Sampler& sampler = space_->sites.sampler();
      !sampler.is_open() && streams_->sampling.clock != nullptr) {
    sampler.open(streams_->sampling, streams_->catalog, space_->memory, space_->mailbox());
    if (!streams_->probes_all_syscalls || is_watched) sampler.give_up(is_watched);
  }
  if (const Layout& layout = space_->layout;
      !space_->syscalls.is_open() && layout.image != nullptr) {
    space_->syscalls.open(space_->mailbox().syscalls, layout.image->machine(),
                          streams_->host.syscall_mode(layout));
  }
}

void Task::leave_space() {
  if (space_ == nullptr) return;
  release_rings();
  std::erase(space_->tasks, this);
  space_ = nullptr;
}

void Task::inherit(const Fork& fork, Ticks time) {
  if (std::exchange(inherited_, true)) return;
  leave_kernel(time);
  nesting_.inherit(fork.frames, time);
  if (fork.files != nullptr) flow_.files().inherit(*fork.files);
}

void Task::begin_midway(std::span<const Frame> frames,
                        const std::optional<inject::BlockedCall>& call, Ticks time) {
  events_ = trace::EventBuffer(identity_.id, time);
  inherited_ = true;
  own_tid = inject::thread_status(tid()).value_or(inject::ThreadStatus{}).own_tid;
  nesting_.inherit(frames, time);
  if (!call || space_ == nullptr || space_->syscalls.mode() == 0) return;
  // What its probe would have recorded.
  for (unsigned slot = 0; slot < abi::kToldArguments; ++slot) {
    take_syscall(abi::value_claim(abi::kTopSlot, call->arguments[slot] >> 32), time);
    take_syscall(abi::value_claim(slot, call->arguments[slot]), time);
  }
  take_syscall(
      abi::syscall_claim(abi::SyscallPart::kEnter, call->number % abi::kWideField, call->sp.value),
      time);
}

void Task::lacks_probes(const Unprobed& what) {
  goes_blind_ = goes_blind_ || what.from_exec;
  streams_->host.watch_syscalls(*this, what);
  if (space_ != nullptr && !what.from_exec) space_->sites.sampler().give_up(is_watched);
}

std::optional<Ticks> Task::next_time() const {
  const abi::Record next = ring() != nullptr ? ring()->peek() : abi::Record{};
  return next.claim != 0 ? std::optional(Ticks{next.time}) : std::nullopt;
}

const Fork* Task::last_fork() const {
  if (space_ == nullptr) return nullptr;
  const auto fork = space_->forks.find(last_token_);
  return fork == space_->forks.end() ? nullptr : &fork->second;
}

void Task::use_ring(SharedRing* ring) {
  gone_ = false;
  // Positions go on rising across a thread's rings, so that a stale cursor never fits.
  if (Ring* old = this->ring()) {
    old->seal();
    ring->ring.reset(std::max(old->position() + old->size(), ring->ring.position()));
  }
  rings_.push_back(ring);
  polled_position = ring->ring.position();
}

void Task::release_rings() {
  if (Ring* last = ring()) last->open_gate();
  for (SharedRing* ring : std::exchange(rings_, {})) space_->rings.give_back(ring);
}

void Task::update(const trace::Thread& identity) {
  if (identity.name == identity_.name && identity.process_name == identity_.process_name &&
      identity.tid == identity_.tid) {
    return;
  }
  identity_ = identity;
  streams_->writer.add(identity_);
}

void Task::rename(const std::string& name) {
  trace::Thread identity = identity_;
  identity.name = name;
  if (identity.tid == identity.pid) identity.process_name = name;
  update(identity);
}

void Task::flush() {
  streams_->catalog.lost(Layer::kUser, std::exchange(lost_, 0), events_.last());
  const bool has_old_frames =
      space_ != nullptr && space_->layout.was_left(abi::kHook, {{0}, {UINT64_MAX}});
  if (nesting_.has_lost_track() && !has_old_frames) {
    streams_->catalog.gap(
        fmt::format("some calls in {} may be under the wrong caller; all are counted",
                    identity_.process_name),
        "it switches or copies stacks in a way that sonde could not follow", "");
  }
  if (events_.size() == 0) events_.shrink();
  streams_->writer.write(events_);
}

void Task::end(Ticks time) {
  ended_ = true;
  flow_.finish(time);
  leave_kernel(time);
  events_.put(trace::Op::kMark, time);
  flush();
  streams_->writer.end_thread(identity_.id);
  leave_space();
}

}  // namespace sonde::capture
