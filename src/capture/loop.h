// The recorder's one loop. Each turn reads the clock, brings every stream up to that moment, and
// only then answers anyone, so that whoever waits for us has nothing left unread.
#pragma once

#include <functional>
#include <vector>

#include "capture/attachment.h"
#include "capture/clock.h"
#include "capture/services.h"
#include "capture/supervisor.h"
#include "kernel/session.h"

namespace sonde::capture {

class Loop {
 public:
  struct Parts {
    Clock& clock;
    const Doorbell& doorbell;
    Supervisor& supervisor;
    kernel::Session& session;
    Planner& planner;
    trace::Writer& writer;
    LayerSet layers;
  };

  // When it is destroyed, the agents stop recording and their programs run on.
  explicit Loop(const Parts& parts);

  void expect_program(pid_t pid, const std::string& path, ExecWatch::Settled settled,
                      Task::Began began);
  // Instead of that. Returns once the process is being recorded.
  void attach(pid_t pid, const Attachment::Settled& settled, const Task::Began& began);
  // Those that have an agent.
  [[nodiscard]] std::vector<pid_t> processes() const;
  [[nodiscard]] bool follows_any() const { return !spaces_.all().empty() || execs_.holds_any(); }
  [[nodiscard]] bool program_is_settled() const { return execs_.program_is_settled(); }

  // Sleeps until there is likely to be work, and does it. With `must_flush`, the writer has all
  // events up to the time that it returns.
  Ticks turn(bool must_flush);

  // While this is on, each thread stops within one lap of its ring, and the turns go on. If instead
  // the writer made the turns wait, the kernel's buffers would go unread during that lap.
  void hold_back(bool holds) { tasks_.hold_back(holds); }

  // Ends all streams, and returns when.
  Ticks finish(bool leaves_processes);

 private:
  void catch_up(Clock::Reading now);
  void handle(const Supervisor::Change& change, Ticks now);
  void sweep(Ticks now);
  void flush(Ticks now);

  Parts parts_;
  Catalog catalog_;
  inject::Agents agents_;
  Spaces spaces_;
  TaskTable tasks_;
  PlanQueue plans_;
  ModuleLoader loader_;
  ExecWatch execs_;
  Services services_;

  pid_t program_ = 0;
  std::vector<kernel::Event> events_;
  uint32_t rings_heard_ = 0;
  double fullest_ = 0;  // The share of its ring that the busiest thread filled in the last turn.
  Nanos nap_{};
  uint64_t last_turn_ns_ = 0;
  uint64_t last_sweep_ns_ = 0;
  uint64_t last_flush_ns_ = 0;
  double told_probe_cost_ = 0;
};

}  // namespace sonde::capture
