#include "capture/worker.h"

#include <sys/resource.h>

#include <algorithm>

#include "base/thrift.h"

namespace sonde::capture {
namespace {

constexpr size_t kMostBytes = on_host_or_board(32 << 20, 512 << 10);
constexpr size_t kBytesOfJob = 256;
constexpr int kBehindTheLoop = 5;

}  // namespace

Worker::Worker() : usual_niceness_(getpriority(PRIO_PROCESS, 0)) {}

Worker::~Worker() {
  {
    const std::scoped_lock lock(mutex_);
    stopping_ = true;
  }
  changed_.notify_all();
  if (thread_.joinable()) thread_.join();
}

void Worker::post(std::function<void()> job, size_t bytes) {
  {
    std::unique_lock lock(mutex_);
    if (!thread_.joinable()) thread_ = std::thread([this] { run(); });
    changed_.wait(lock, [&] { return bytes_ < kMostBytes; });
    bytes_ += jobs_.emplace_back(std::move(job), bytes + kBytesOfJob).second;
  }
  changed_.notify_all();
}

void Worker::wait() {
  std::unique_lock lock(mutex_);
  changed_.wait(lock, [&] { return jobs_.empty(); });
  if (failure_) std::rethrow_exception(failure_);
}

bool Worker::has_failed() const {
  const std::scoped_lock lock(mutex_);
  return failure_ != nullptr;
}

bool Worker::is_behind() const {
  const std::scoped_lock lock(mutex_);
  return bytes_ > kMostBytes / 3;
}

void Worker::run() {
  // On Linux, this is the calling thread's alone.
  const int inherited = getpriority(PRIO_PROCESS, 0);
  setpriority(PRIO_PROCESS, 0, std::min(inherited + kBehindTheLoop, usual_niceness_));

  std::unique_lock lock(mutex_);
  for (;;) {
    changed_.wait(lock, [&] { return !jobs_.empty() || stopping_; });
    if (stopping_) return;
    std::function<void()> job = std::move(jobs_.front().first);
    std::exception_ptr failure = failure_;
    lock.unlock();
    try {
      if (!failure) job();
    } catch (...) {
      failure = std::current_exception();
    }
    job = nullptr;
    lock.lock();
    failure_ = failure;
    bytes_ -= jobs_.front().second;
    jobs_.pop_front();
    changed_.notify_all();
  }
}

}  // namespace sonde::capture
