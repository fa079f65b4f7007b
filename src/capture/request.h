// The recorder's side of one conversation at a desk; see abi/mailbox.h.
#pragma once

#include <array>
#include <deque>
#include <functional>
#include <memory>

#include "capture/address_space.h"
#include "capture/task.h"

namespace sonde::capture {

class Request {
 public:
  // Gets the result of the last order.
  using Next = std::function<void(uint64_t)>;

  // Copies the request, so that the program cannot change it meanwhile.
  Request(std::shared_ptr<AddressSpace> from, uint32_t desk);
  // For a thread that has taken a spare ring, and waits for no answer.
  Request(std::shared_ptr<AddressSpace> from, SharedRing* ring, const abi::SpareRing& signature);

  void order(abi::Order::Kind kind, uint64_t a = 0, uint64_t b = 0, uint64_t c = 0, uint64_t d = 0);
  // Each of these sends the orders so far.
  void then(Next next);
  void finish(bool granted);

  // The thread is back with kResults.
  void go_on();
  // It never will be.
  void abandon() {
    next_ = nullptr;
    over_ = true;
  }
  [[nodiscard]] bool is_over() const { return over_; }

  std::shared_ptr<AddressSpace> space;
  abi::Ask ask;
  pid_t own_tid;
  Ticks since;
  std::array<uint64_t, 5> values{};
  SharedRing* spare = nullptr;
  std::shared_ptr<Task> task;  // Null if it is not one of ours.

 private:
  void send();

  abi::Desk* desk_ = nullptr;
  std::deque<abi::Order> orders_;
  uint32_t sent_ = 0;
  Next next_;
  bool granted_ = false;
  bool over_ = false;
};

}  // namespace sonde::capture
