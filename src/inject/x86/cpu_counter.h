#pragma once

#include <cstdint>

namespace sonde::inject {

// Not before the earlier instructions have run.
inline uint64_t cpu_counter() {
  static const bool has_fence = __builtin_cpu_supports("sse2");
  if (has_fence) asm volatile("lfence" ::: "memory");
  return __builtin_ia32_rdtsc();
}

}  // namespace sonde::inject
