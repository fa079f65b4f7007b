#include "kernel/cpu.h"

#include <asm/perf_regs.h>

namespace sonde::kernel::cpu {

std::span<const NumberedName> syscall_names(Abi abi) {
  static constexpr NumberedName kNative[] = {
#include "syscalls_x86_64.inc"
      {335, "uretprobe"},
      {336, "uprobe"},
  };
  static constexpr NumberedName kCompat[] = {
#include "syscalls_i386.inc"
  };
  if (abi == Abi::kCompat) return kCompat;
  return kNative;
}

uint64_t sp_and_ip_mask() { return (1U << PERF_REG_X86_SP) | (1U << PERF_REG_X86_IP); }

// irq_work is not here: perf uses it itself, and so refuses to sample its exit.
std::span<const Vector> vectors() {
  static constexpr Vector kVectors[] = {
      {"irq_vectors:local_timer_entry", "irq_vectors:local_timer_exit", "irq:local_timer"},
      {"irq_vectors:reschedule_entry", "irq_vectors:reschedule_exit", "irq:reschedule"},
      {"irq_vectors:call_function_entry", "irq_vectors:call_function_exit", "irq:call_function"},
      {"irq_vectors:call_function_single_entry", "irq_vectors:call_function_single_exit",
       "irq:call_function_single"},
  };
  return kVectors;
}

}  // namespace sonde::kernel::cpu
