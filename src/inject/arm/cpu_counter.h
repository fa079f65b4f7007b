#pragma once

#include <cstdint>

namespace sonde::inject {

// The generic timer's virtual count, which only some ARMv7 cores have, and all later ones.
inline uint64_t cpu_counter() {
  uint64_t ticks = 0;
  asm volatile("mrrc p15, 1, %Q0, %R0, c14" : "=r"(ticks)::"memory");
  return ticks;
}

}  // namespace sonde::inject
