// Gets the agent into each new program: stops the thread at the end of its exec, plans what the
// kernel has mapped, diverts it to the agent, and lets go.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <unordered_map>

#include "capture/clock.h"
#include "capture/plan_queue.h"
#include "capture/program_rules.h"
#include "capture/request.h"
#include "capture/spaces.h"
#include "capture/task_table.h"
#include "inject/agent_image.h"

namespace sonde::capture {

class ExecWatch {
 public:
  // Told before the program runs whether it has an agent. If it throws, the program never does.
  using Settled = std::function<void(const std::optional<Refusal>&)>;

  ExecWatch(Catalog& catalog, TaskTable& tasks, Spaces& spaces, PlanQueue& plans,
            const inject::Agents& agents, const Clock& clock, LayerSet layers)
      : catalog_(&catalog),
        tasks_(&tasks),
        spaces_(&spaces),
        plans_(&plans),
        agents_(&agents),
        clock_(&clock),
        layers_(layers) {}
  // Lets go of every thread that it holds.
  ~ExecWatch();
  ExecWatch(const ExecWatch&) = delete;
  ExecWatch& operator=(const ExecWatch&) = delete;

  void expect_program(const std::shared_ptr<Task>& task, const std::string& path, Settled settled,
                      Task::Began began);
  // These answer Ask::kExec and Ask::kExecFailed.
  void expect(const std::shared_ptr<Request>& request);
  void cancel(const std::shared_ptr<Request>& request);

  // For what waitpid() tells of a thread. The streams must have been brought up to `now`.
  [[nodiscard]] bool holds(pid_t tid) const { return held_.contains(tid); }
  [[nodiscard]] bool holds_any() const { return !held_.empty(); }
  void stopped(pid_t tid, int wait_status, Ticks now);
  void ended(pid_t tid);

  [[nodiscard]] bool program_is_settled() const { return !on_settled_; }

 private:
  struct Held {
    uint32_t pid = 0;
    bool is_program = false;
    std::shared_ptr<Request> to_release;  // The request that says that its exec failed.
    bool at_exec = false;
  };
  struct Arrival {
    std::shared_ptr<Task> task;
    std::string path;
    std::vector<inject::MemoryArea> code;
    std::optional<inject::MemoryArea> vdso_area;
    uint64_t inode = 0;
    const PlannedModule* program = nullptr;
    const PlannedModule* loader = nullptr;
  };

  std::optional<Refusal> seize(Task& task, int folder, const std::string& path, bool is_program);
  void plan_program(const std::shared_ptr<Arrival>& arrival);
  void plan_loader(const std::shared_ptr<Arrival>& arrival);
  void plan_vdso(const std::shared_ptr<Arrival>& arrival);
  void inject_agent(const Arrival& arrival);
  void attempt(const Arrival& arrival, const std::function<void()>& step);
  void let_go(const Arrival& arrival, const std::optional<Refusal>& refusal);

  Catalog* catalog_;
  TaskTable* tasks_;
  Spaces* spaces_;
  PlanQueue* plans_;
  const inject::Agents* agents_;
  const Clock* clock_;
  LayerSet layers_;
  std::unordered_map<pid_t, Held> held_;
  std::vector<std::shared_ptr<Request>> queued_;  // Until no other thread of their process is held.
  std::unordered_map<uint16_t, const PlannedModule*> vdsos_;  // By machine. One may be null.
  Settled on_settled_;
};

}  // namespace sonde::capture
