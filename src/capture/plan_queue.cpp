#include "capture/plan_queue.h"

#include <utility>

namespace sonde::capture {

PlanQueue::PlanQueue(Planner& planner, const Doorbell& doorbell)
    : planner_(&planner),
      doorbell_(&doorbell),
      worker_([this](const std::stop_token& stop) { work(stop); }) {}

void PlanQueue::plan(ModuleFile file, Done done) {
  const std::lock_guard lock(mutex_);
  waiting_.push_back({std::move(file), std::move(done)});
  wakeup_.notify_one();
}

void PlanQueue::deliver() {
  std::unique_lock lock(mutex_);
  if (ready_.empty()) return;
  const std::deque<Job> jobs = std::exchange(ready_, {});
  lock.unlock();
  for (const Job& job : jobs) {
    modules_.insert(job.module);
    job.done(job.module.get(), job.error);
  }
}

void PlanQueue::work(const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  while (wakeup_.wait(lock, stop, [&] { return !waiting_.empty(); }) && !stop.stop_requested()) {
    Job job = std::move(waiting_.front());
    waiting_.pop_front();
    lock.unlock();
    try {
      job.module = planner_->plan(std::move(job.file));
    } catch (const std::exception& error) {
      job.error = error.what();
    }
    lock.lock();
    ready_.push_back(std::move(job));
    doorbell_->ring();
  }
}

}  // namespace sonde::capture
