// Futexes that work across processes.
#pragma once

#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cstdint>
#include <ctime>

#include "base/units.h"

namespace sonde {

inline void futex_wake(uint32_t& word) { syscall(SYS_futex, &word, FUTEX_WAKE, 1); }

// Returns at once unless the word is `value`. The timeout must be under a second.
inline void futex_wait(uint32_t& word, uint32_t value, Nanos timeout) {
  const timespec time{0, static_cast<long>(timeout.count())};
  syscall(SYS_futex, &word, FUTEX_WAIT, value, &time);
}

}  // namespace sonde
