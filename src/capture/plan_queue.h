// Plans on a thread of its own, since the rings and the kernel's buffers must be drained meanwhile.
#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <mutex>
#include <set>
#include <thread>

#include "capture/doorbell.h"
#include "capture/planner.h"

namespace sonde::capture {

class PlanQueue {
 public:
  // Gets a module that lives as long as the queue, or else null and the reason.
  using Done = std::function<void(const PlannedModule*, const std::string& error)>;

  PlanQueue(Planner& planner, const Doorbell& doorbell);

  void plan(ModuleFile file, Done done);
  // Calls back for the plans that are ready.
  void deliver();

 private:
  struct Job {
    ModuleFile file;
    Done done;
    std::shared_ptr<const PlannedModule> module;
    std::string error;
  };

  void work(const std::stop_token& stop);

  Planner* planner_;
  const Doorbell* doorbell_;
  std::set<std::shared_ptr<const PlannedModule>> modules_;
  std::mutex mutex_;
  std::condition_variable_any wakeup_;
  std::deque<Job> waiting_;
  std::deque<Job> ready_;
  std::jthread worker_;
};

}  // namespace sonde::capture
