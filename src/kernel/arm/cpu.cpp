#include "kernel/cpu.h"

#include "base/kernel_version.h"

namespace sonde::kernel {

Cpu arm_cpu(std::string_view name) {
  // PERF_REG_ARM64_SP and _PC, which a 64-bit kernel fills in for 32-bit programs too.
  constexpr uint64_t kWideSpAndIp = uint64_t{1} << 31 | uint64_t{1} << 32;
  constexpr uint64_t kNarrowSpAndIp = 1U << 13 | 1U << 15;  // PERF_REG_ARM_SP and _PC.
  // The timer is a device like any other. Since Linux 5.10 other CPUs are too, under this name.
  static constexpr Vector kFromOtherCpus[] = {{"ipi:ipi_entry", "ipi:ipi_exit", "irq:IPI"}};
  // Only a 64-bit kernel says armv8l, under the 32-bit personality.
  const bool wide = name.starts_with("aarch64") || name.starts_with("armv8");
  return {Machine::kArm64, Machine::kArm, wide ? kWideSpAndIp : kNarrowSpAndIp,
          std::span(kFromOtherCpus, kernel_is_at_least("5.10") ? 0 : 1), Family::kVector};
}

}  // namespace sonde::kernel
