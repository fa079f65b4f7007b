// Futexes that work across processes.
#pragma once

#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <cstdint>

#include "base/units.h"

namespace sonde {

inline void futex_wake(uint32_t& word) { syscall(SYS_futex, &word, FUTEX_WAKE, 1); }

// Returns at once unless the word is `value`. The timeout must be under a second.
inline void futex_wait(uint32_t& word, uint32_t value, Nanos timeout) {
  // Not a timespec, which is wider than this call takes where a 32-bit CPU has 64-bit times.
  const std::array<long, 2> time{0, static_cast<long>(timeout.count())};
  syscall(SYS_futex, &word, FUTEX_WAIT, value, time.data());
}

}  // namespace sonde
