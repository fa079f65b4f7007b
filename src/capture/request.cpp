#include "capture/request.h"

#include <algorithm>
#include <atomic>
#include <utility>

#include "base/futex.h"

namespace sonde::capture {

Request::Request(std::shared_ptr<AddressSpace> from, uint32_t desk)
    : space(std::move(from)), desk_(&space->mailbox().desks[desk]) {
  ask = desk_->ask;
  own_tid = desk_->tid;
  since = {desk_->since};
  std::ranges::copy(desk_->values, values.begin());
}

Request::Request(std::shared_ptr<AddressSpace> from, SharedRing* ring,
                 const abi::SpareRing& signature)
    : space(std::move(from)),
      ask(abi::Ask::kRing),
      own_tid(signature.tid),
      since{signature.since},
      spare(ring),
      over_(true) {}

void Request::order(abi::Order::Kind kind, uint64_t a, uint64_t b, uint64_t c, uint64_t d) {
  orders_.push_back({kind, {a, b, c, d}});
}

void Request::then(Next next) {
  next_ = std::move(next);
  send();
}

void Request::finish(bool granted) {
  granted_ = granted;
  next_ = nullptr;
  send();
}

void Request::go_on() {
  if (over_) return;
  if (!orders_.empty()) return send();
  if (next_) std::exchange(next_, nullptr)(sent_ == 0 ? 0 : desk_->orders[sent_ - 1].values[0]);
}

void Request::send() {
  if (over_) {
    next_ = nullptr;
    return;
  }
  for (sent_ = 0; sent_ < abi::kOrdersPerAnswer && !orders_.empty(); orders_.pop_front()) {
    desk_->orders[sent_++] = orders_.front();
  }
  over_ = orders_.empty() && !next_;
  desk_->order_count = sent_;
  desk_->wants_results = over_ ? 0 : 1;
  desk_->granted = granted_ ? 1 : 0;
  // For the load in the agent's await_answer().
  std::atomic_ref(desk_->state).store(abi::Desk::kAnswered, std::memory_order_release);
  futex_wake(desk_->state);
}

}  // namespace sonde::capture
