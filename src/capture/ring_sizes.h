// How large rings are. A record takes 16 bytes, and the busiest thread writes one every 10 ns.
//
// A large ring spares its thread a wait, but takes time to set up, and the memory of all rings is
// capped. So the program's first threads start large, the rest small, and one that fills gets more.
#pragma once

#include <algorithm>
#include <bit>
#include <cstddef>

#include "base/thrift.h"

namespace sonde::capture {

// Also for the program's first thread.
inline constexpr size_t kLargestRing = on_host_or_board(4 << 20, 512 << 10);
inline constexpr size_t kRingUnit = on_host_or_board(1 << 20, 64 << 10);
inline constexpr size_t kRingAfterExec = 256 << 10;
inline constexpr size_t kRingAfterFork = 32 << 10;

// `earlier` counts the address spaces so far. When there have been many, most are short-lived.
inline size_t ring_for_new_process(size_t usual, size_t earlier) {
  return earlier < 16 ? usual : std::max<size_t>(usual / 8, 16 << 10);
}

// `total` is the size of all rings so far. A process whose threads come and go needs many spare
// rings rather than large ones.
inline size_t ring_for_new_thread(size_t total, bool come_and_go) {
  if (total >= 20 * kRingUnit) return 8 << 10;
  if (come_and_go) return on_host_or_board(32 << 10, 8 << 10);
  return total < 12 * kRingUnit ? kLargestRing / 4 : kLargestRing / 32;
}

// Larger ones are saved for the threads that fill theirs.
inline size_t largest_spare(size_t wanted) { return std::max(wanted, kLargestRing / 32); }

// A wait costs as much as a thousand calls, so the smallest ring matters most. Past the first few,
// each gets a share of what is left, and there is some for the threads that are yet to come.
inline size_t ring_after_a_wait(size_t size, size_t total) {
  constexpr size_t kMost = 56 * kRingUnit;
  if (total + kLargestRing <= 16 * kRingUnit) return std::min(size * 8, kLargestRing);
  const size_t share = std::bit_floor((kMost - std::min(total, kMost)) / 64);
  return std::clamp(share, size, size * 32);
}

}  // namespace sonde::capture
