#include "capture/loop.h"

#include <sys/wait.h>

#include <algorithm>

#include "inject/tracee.h"

namespace sonde::capture {
namespace {

using namespace std::chrono_literals;

constexpr Nanos kLongestNap = 1ms;
constexpr Nanos kShortestNap = 20us;
constexpr double kWantedFill = 0.2;
constexpr Nanos kSweepPeriod = 10ms;
// If the recorder dies, this much is missing from the end of the trace.
constexpr Nanos kFlushPeriod = 100ms;

bool is_due(uint64_t& last_ns, uint64_t now_ns, Nanos period) {
  if (Nanos(now_ns - last_ns) < period) return false;
  last_ns = now_ns;
  return true;
}

}  // namespace

Loop::Loop(const Parts& parts)
    : parts_(parts),
      catalog_(parts.writer, parts.planner),
      agents_(parts.doorbell.segment(), parts.clock.is_kernels()),
      spaces_(catalog_),
      tasks_(parts.writer, catalog_, parts.session, parts.layers, parts.clock),
      plans_(parts.planner, parts.doorbell),
      loader_(catalog_, plans_),
      execs_(catalog_, tasks_, spaces_, plans_, agents_, parts.clock, parts.layers),
      services_(catalog_, tasks_, spaces_, loader_, execs_) {}

void Loop::expect_program(pid_t pid, const std::string& path, ExecWatch::Settled settled,
                          Task::Began began) {
  program_ = pid;
  execs_.expect_program(tasks_.get(pid, pid, parts_.clock.read().ticks), path, std::move(settled),
                        std::move(began));
}

void Loop::attach(pid_t pid, const Attachment::Settled& settled, const Task::Began& began) {
  // A turn that leaves the stops of threads to the attachment.
  const auto idle = [this] {
    if (!services_.has_waiting()) parts_.doorbell.wait(rings_heard_, kLongestNap);
    rings_heard_ = parts_.doorbell.rings();
    const Clock::Reading now = parts_.clock.read();
    catch_up(now);
    plans_.deliver();
    services_.answer(now.ticks);
  };
  Attachment({catalog_, tasks_, spaces_, plans_, parts_.planner, agents_, parts_.session,
              parts_.clock, parts_.layers, idle},
             pid)
      .attach(settled, began);
}

std::vector<pid_t> Loop::processes() const {
  std::vector<pid_t> pids;
  for (const auto& space : spaces_.all()) pids.push_back(space->pid);
  return pids;
}

Ticks Loop::turn(bool must_flush) {
  if (nap_ >= kShortestNap) parts_.doorbell.wait(rings_heard_, nap_);
  rings_heard_ = parts_.doorbell.rings();
  const std::vector<Supervisor::Change> changes = parts_.supervisor.poll();
  const Clock::Reading now = parts_.clock.read();
  catch_up(now);
  const Ticks reached = now.ticks;

  for (const Supervisor::Change& change : changes) handle(change, reached);
  plans_.deliver();
  services_.answer(reached);
  if (is_due(last_sweep_ns_, now.ns, kSweepPeriod)) sweep(reached);
  // A bounded recording takes the probes' cost out as it goes, so it must hear of that at once.
  if (is_due(last_flush_ns_, now.ns, kFlushPeriod) || must_flush ||
      catalog_.probe_costs().call != told_probe_cost_) {
    flush(reached);
  }

  // Come back when the busiest ring will be filled to the share that we want.
  const auto turn_ns = static_cast<double>(now.ns - std::exchange(last_turn_ns_, now.ns));
  const double wanted_ns = std::min(turn_ns * kWantedFill / std::max(fullest_, 1e-9), 1e9);
  const Nanos busy(parts_.clock.read().ns - now.ns);
  nap_ = services_.has_waiting()
             ? 0ns
             : std::min(Nanos(static_cast<int64_t>(wanted_ns)) - busy, kLongestNap);
  return reached;
}

void Loop::catch_up(Clock::Reading now) {
  services_.collect(parts_.clock);
  tasks_.begin_turn();
  for (uint64_t reached = 0; reached < now.ns;) {
    events_.clear();
    reached = parts_.session.drain(now.ns, events_);
    for (const kernel::Event& event : events_) {
      const Ticks time = parts_.clock.ticks_at(event.time_ns);
      services_.admit_until(time);
      tasks_.dispatch(event, time);
    }
  }
  services_.admit_until(now.ticks);
  fullest_ = tasks_.advance_all(now.ticks);
}

void Loop::handle(const Supervisor::Change& change, Ticks now) {
  const auto [tid, status] = change;
  if (!WIFSTOPPED(status)) {
    execs_.ended(tid);
    parts_.writer.add(trace::ProcessEnd{static_cast<uint32_t>(tid), status});
    if (const auto task = tasks_.find(tid)) tasks_.end(*task, now);
  } else if (execs_.holds(tid) || inject::classify_stop(status) == inject::Stop::kExec) {
    execs_.stopped(tid, status, now);
  } else if (tid == program_) {
    flush(now);
    parts_.supervisor.mirror_stop(WSTOPSIG(status));
  }
}

void Loop::sweep(Ticks now) {
  spaces_.sweep(now, [&](AddressSpace& space) {
    services_.forget(space);
    if (parts_.session.follows_threads()) return;
    for (Task* task : std::vector(space.tasks)) {
      if (!execs_.holds(task->tid())) tasks_.end(*task, now);
    }
  });
}

void Loop::flush(Ticks now) {
  told_probe_cost_ = catalog_.probe_costs().call;
  parts_.writer.add(parts_.clock.record(catalog_.probe_costs()));
  spaces_.report_troubles(now);
  tasks_.flush_all();
  parts_.writer.reach(now);
}

Ticks Loop::finish(bool leaves_processes) {
  const Clock::Reading last = parts_.clock.read();
  catch_up(last);
  const Ticks now = last.ticks;
  catalog_.lost(Layer::kKernel, parts_.session.finish(), now);
  if (parts_.session.has_missed_parties()) {
    catalog_.note({trace::Note::Weight::kAside, "some waits may not name their waker",
                   "the machine's wake-ups came faster than sonde could read them",
                   "record on a quieter machine"});
  }
  if (leaves_processes) {
    catalog_.gap("the rest of the processes that outlived the program",
                 "the recording was ended before they were", "let sonde wait for them");
  }
  sweep(now);
  spaces_.report_troubles(now);
  tasks_.end_all(now);
  for (const auto& space : spaces_.all()) services_.forget(*space);
  parts_.writer.add(parts_.clock.record(catalog_.probe_costs()));
  return now;
}

}  // namespace sonde::capture
