// Gets the agent into a process that is running already, and out again.
//
// All that takes long comes before the process is stopped or after it goes on: the plans and the
// shared memory, and the unwinding of its stacks. In between, the agent is loaded on one borrowed
// thread, by the same requests as in a new program, and the patches are written.
#pragma once

#include <functional>
#include <optional>

#include "capture/program_rules.h"
#include "capture/running_code.h"
#include "capture/spaces.h"
#include "capture/task_table.h"
#include "inject/live_patch.h"
#include "inject/target.h"

namespace sonde::capture {

class Attachment {
 public:
  struct Parts {
    Catalog& catalog;
    TaskTable& tasks;
    Spaces& spaces;
    PlanQueue& plans;
    Planner& planner;
    const inject::Agents& agents;
    kernel::Session& session;
    Clock& clock;
    LayerSet layers;
    inject::Idle idle;  // Also delivers plans and answers the agents.
  };
  // Told before anything changes whether the process will have an agent. It may throw.
  using Settled = std::function<void(const std::optional<Refusal>&)>;

  Attachment(Parts parts, pid_t pid);

  // Tells `began` of the time at which the recording begins.
  void attach(const Settled& settled, const Task::Began& began);

 private:
  // A thread as it was when the recording began.
  struct Caught {
    std::shared_ptr<Task> task;
    std::optional<inject::BlockedCall> call;
  };

  void prepare_space();
  bool enter();
  inject::Resident load_agent(inject::Hold& hold, std::span<const inject::MemoryArea> areas,
                              bool& has_old_hooks);
  void add_tasks(std::span<const pid_t> threads);
  void sample_stacks(inject::Hold& hold, const inject::Resident& agent);
  void begin_tasks();
  [[nodiscard]] std::vector<Frame> frames_of(std::span<const OpenCall> calls) const;

  Parts parts_;
  pid_t pid_;
  Machine machine_ = Machine::kX86_64;
  RunningCode code_;
  std::shared_ptr<AddressSpace> space_;
  std::vector<Caught> caught_;
  StackSamples stacks_;
  bool has_own_code_ = false;  // As a JIT makes.
  Ticks start_;
};

// Takes the patches out of those processes and all their descendants, unless a live recorder has
// them. Gives a note for each that keeps some.
std::vector<trace::Note> detach(std::vector<pid_t> processes, const inject::Agents& agents,
                                const inject::Idle& idle);

}  // namespace sonde::capture
