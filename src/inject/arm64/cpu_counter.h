#pragma once

#include <cstdint>

namespace sonde::inject {

// Not before the earlier instructions have run.
inline uint64_t cpu_counter() {
  uint64_t ticks = 0;
  asm volatile("isb; mrs %0, cntvct_el0" : "=r"(ticks)::"memory");
  return ticks;
}

}  // namespace sonde::inject
