// What differs from one CPU to the next. It is the kernel's CPU that counts, since a 32-bit
// recorder can run under a 64-bit kernel, so the choice is made at run time.
#pragma once

#include <cstdint>
#include <span>
#include <string_view>

#include "base/machine.h"
#include "kernel/event.h"

namespace sonde::kernel {

// An interrupt that bypasses the kernel's generic handlers, and so has tracepoints of its own.
struct Vector {
  const char* entry;
  const char* exit;
  const char* name;
};

struct Cpu {
  Machine wide;    // What a 64-bit program is for.
  Machine narrow;  // And a 32-bit one.
  // Asks perf for the stack pointer and the instruction pointer, which it stores in that order.
  uint64_t sp_and_ip_mask;
  std::span<const Vector> vectors;  // The first is the one that wakes most threads.
  // Of the generic handlers' interrupts. kVector if those that serve sonde come that way.
  Family handlers;
  // Where a 64-bit program can make 32-bit calls: asks for the registers of a 64-bit call's fifth
  // and fourth arguments, which come in that order. If the call has other arguments, it is narrow.
  uint64_t telling_mask = 0;
};

const Cpu& running_cpu();

// `name` is uname's.
Cpu arm_cpu(std::string_view name);
Cpu x86_cpu(std::string_view name);

}  // namespace sonde::kernel
