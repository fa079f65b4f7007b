#pragma once

#include <sys/mman.h>

#include <cstdint>
#include <vector>

#include "base/units.h"

namespace sonde::callgraph {

// Reserves room that will be filled from one end. With small pages, their faults would take a
// tenth of the time for a large program.
template <typename T>
void reserve_large(std::vector<T>& items, size_t count) {
  constexpr uint64_t kHugePage = 2 << 20;
  items.reserve(count);
  auto* const bytes = reinterpret_cast<char*>(items.data());
  const uint64_t skipped = (0 - reinterpret_cast<uintptr_t>(bytes)) % kHugePage;
  if (count * sizeof(T) < skipped + kHugePage) return;
  madvise(bytes + skipped, round_down(count * sizeof(T) - skipped, kHugePage), MADV_HUGEPAGE);
}

}  // namespace sonde::callgraph
