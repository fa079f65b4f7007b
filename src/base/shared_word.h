// 64-bit words that another process reads and writes too.
//
// A CPU without such atomics, as ARMv5 is, would get them from libatomic, which may use a lock that
// the other process knows nothing of. The older built-ins go through the kernel's helper instead.
#pragma once

#include <cstdint>

namespace sonde {

inline constexpr bool kHasWideAtomics = __atomic_always_lock_free(sizeof(uint64_t), nullptr);

template <int kOrder>
uint64_t load_shared(const uint64_t& word) {
  if constexpr (kHasWideAtomics) {
    return __atomic_load_n(&word, kOrder);
  } else {
    return __sync_fetch_and_or(const_cast<uint64_t*>(&word), 0);
  }
}

// With release order.
inline void store_shared(uint64_t& word, uint64_t value) {
  if constexpr (kHasWideAtomics) {
    __atomic_store_n(&word, value, __ATOMIC_RELEASE);
  } else {
    while (!__sync_bool_compare_and_swap(&word, word, value)) continue;
  }
}

}  // namespace sonde
