// The recorder's side of abi::SpareRing.
#pragma once

#include <array>
#include <atomic>
#include <bit>
#include <utility>

#include "abi/mailbox.h"
#include "capture/ring.h"

namespace sonde::capture {

struct SharedRing {
  Ring ring;
  RunAddress head;
};

class SpareRings {
 public:
  // Fills the empty places, for as long as `next` gives a ring.
  template <typename Next>
  void offer(abi::Mailbox& mailbox, Next next) {
    for (uint32_t i = 0; i < abi::kSpareRings; ++i) {
      if (offered_[i] != nullptr) continue;
      SharedRing* shared = offered_[i] = next();
      if (shared == nullptr) return;
      shared->ring.make_ready();
      mailbox.spares[i] = {shared->head.value, shared->ring.size(), shared->ring.position()};
      std::atomic_ref(mailbox.offered).fetch_or(1U << i);  // For Pause::take_spare_ring().
    }
  }

  // Calls `taken` with each ring that a thread has taken, and with what it has signed.
  template <typename Taken>
  void collect(abi::Mailbox& mailbox, Taken taken) {
    const std::atomic_ref word(mailbox.taken);
    if (word.load() == 0) return;
    for (uint32_t bits = word.exchange(0); bits != 0; bits &= bits - 1) {
      const int i = std::countr_zero(bits);
      if (SharedRing* shared = std::exchange(offered_[i], nullptr))
        taken(shared, mailbox.spares[i]);
    }
  }

 private:
  std::array<SharedRing*, abi::kSpareRings> offered_{};
};

}  // namespace sonde::capture
