// What it takes to stop a thread of each CPU anywhere, to use it, and to let it go on unharmed.
#pragma once

#include <sys/types.h>

#include <array>
#include <cstdint>
#include <optional>
#include <span>

#include "base/file.h"
#include "base/machine.h"
#include "base/units.h"

namespace sonde::inject {

// Registers go by their place in NT_PRSTATUS.
struct ThreadAbi {
  using Place = uint8_t;
  Place pc;
  Place sp;
  std::optional<Place> link;            // Without one, a call pushes its return address.
  std::optional<Place> thread_pointer;  // If the agent would fault where that is 0.
  std::span<const Place> by_dwarf_number;

  Place number;  // Of a system call.
  Place result;
  std::array<Place, 6> arguments;
  // Holds the number until the kernel has decided whether to restart the call. A CPU without one
  // decides before a stop, and then forgets both the number and the first argument.
  std::optional<Place> pending_number;
  uint8_t syscall_size;

  Place status;
  uint32_t cleared_for_agent;   // Bits of the status.
  uint32_t short_instructions;  // That bit halves syscall_size, and is the low bit of a pointer.
  uint32_t lost_on_way_back;    // While one of these is set, the thread must not be diverted.
  uint32_t lost_to_syscalls;    // A register set (NT_*), or 0.

  // What the agent's way back takes from the stack.
  struct Frame {
    uint32_t red_zone;
    uint32_t alignment;
    uint32_t size;
    uint32_t mask;  // The offsets of the signal mask and of the registers.
    uint32_t registers;
    void (*complete)(pid_t tid, std::span<uint8_t> frame);  // May be null.
  } frame;

  // How to know a signal's frame, in words from the interrupted address.
  struct SignalFrame {
    int sp;
    int status;
    int mark;
    uint32_t mark_mask;
    uint32_t mark_value;
  } signal_frame;

  // Where the jump that `code` starts with leads, if it is one. Null for a CPU whose patches never
  // begin within an instruction. With short instructions, it is only for those.
  std::optional<RunAddress> (*follow_jump)(std::span<const uint8_t, 8> code, RunAddress address);
};

extern const ThreadAbi kX86_64Threads;
extern const ThreadAbi kI386Threads;
extern const ThreadAbi kArm64Threads;
extern const ThreadAbi kArmThreads;

inline const ThreadAbi& thread_abi(Machine machine) {
  switch (machine) {
    case Machine::kX86_64:
      return kX86_64Threads;
    case Machine::kI386:
      return kI386Threads;
    case Machine::kArm64:
      return kArm64Threads;
    case Machine::kArm:
      break;
  }
  return kArmThreads;
}

}  // namespace sonde::inject
