// What the capture loop sleeps on. Agents, signal handlers and the planning thread ring it.
#pragma once

#include <atomic>

#include "abi/mailbox.h"
#include "base/futex.h"
#include "inject/segment.h"

namespace sonde::capture {

class Doorbell {
 public:
  [[nodiscard]] const inject::Segment& segment() const { return segment_; }

  // Read this before looking for work, and give it to wait().
  [[nodiscard]] uint32_t rings() const { return std::atomic_ref(word()).load(); }
  void wait(uint32_t rings, Nanos timeout) const { futex_wait(word(), rings, timeout); }
  void ring() const {
    std::atomic_ref(word()).fetch_add(1);
    futex_wake(word());
  }

 private:
  [[nodiscard]] uint32_t& word() const { return segment_.at<abi::Doorbell>()->rings; }

  // Open to all, since traced processes may change their user. It can do no more than wake us.
  inject::Segment segment_{sizeof(abi::Doorbell), 0666};
};

}  // namespace sonde::capture
