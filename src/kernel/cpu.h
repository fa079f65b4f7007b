// What differs from one CPU to the next.
#pragma once

#include <cstdint>
#include <span>

#include "kernel/syscalls.h"

namespace sonde::kernel::cpu {

struct NumberedName {
  int32_t number;
  const char* name;
};

std::span<const NumberedName> syscall_names(Abi abi);

// Asks perf for the stack pointer and the instruction pointer, which it stores in that order.
uint64_t sp_and_ip_mask();

// Interrupts that bypass the kernel's generic handlers, and so have tracepoints of their own.
struct Vector {
  const char* entry;
  const char* exit;
  const char* name;
};

// The first is the timer's.
std::span<const Vector> vectors();

}  // namespace sonde::kernel::cpu
