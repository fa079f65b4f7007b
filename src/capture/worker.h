// Does jobs in order on a thread of its own, so that the loop that drains the rings never waits for
// statistics or for a disk.
#pragma once

#include <condition_variable>
#include <deque>
#include <exception>
#include <functional>
#include <mutex>
#include <thread>

namespace sonde::capture {

class Worker {
 public:
  Worker();
  ~Worker();
  Worker(const Worker&) = delete;
  Worker& operator=(const Worker&) = delete;

  // Waits while the jobs before it hold too many bytes. The first job starts the thread.
  void post(std::function<void()> job, size_t bytes = 0);
  // Waits for all jobs. Throws what one of them threw; those after it were dropped.
  void wait();
  [[nodiscard]] bool has_failed() const;
  // post() may soon have to wait.
  [[nodiscard]] bool is_behind() const;

 private:
  void run();

  int usual_niceness_;
  mutable std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<std::pair<std::function<void()>, size_t>> jobs_;  // The first may be running.
  size_t bytes_ = 0;
  bool stopping_ = false;
  std::exception_ptr failure_;
  std::thread thread_;
};

}  // namespace sonde::capture
