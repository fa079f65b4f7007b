#include "kernel/cpu.h"

namespace sonde::kernel {

Cpu x86_cpu(std::string_view name) {
  constexpr uint64_t kSpAndIp = 1U << 7 | 1U << 8;  // PERF_REG_X86_SP and _IP.
  constexpr uint64_t kR8AndR10 = 1U << 16 | 1U << 18;
  // irq_work is not here: perf uses it itself, and so refuses to sample its exit.
  static constexpr Vector kVectors[] = {
      {"irq_vectors:local_timer_entry", "irq_vectors:local_timer_exit", "irq:local_timer"},
      {"irq_vectors:reschedule_entry", "irq_vectors:reschedule_exit", "irq:reschedule"},
      {"irq_vectors:call_function_entry", "irq_vectors:call_function_exit", "irq:call_function"},
      {"irq_vectors:call_function_single_entry", "irq_vectors:call_function_single_exit",
       "irq:call_function_single"},
  };
  return {Machine::kX86_64, Machine::kI386, kSpAndIp,
          kVectors,         Family::kIrq,   name == "x86_64" ? kR8AndR10 : 0};
}

}  // namespace sonde::kernel
