// The head of an agent's image. It tells the recorder all that differs between CPUs, so one
// recorder serves each kind of program that its kernel can run. Freestanding.
#pragma once

#include <stdint.h>

#include "abi/thunk.h"

namespace sonde::abi {

// How a process gets to the agent. The recorder copies `code` into unused, executable bytes and
// points the thread at it. That code attaches the agent's segment and jumps to its start; if it
// cannot, it goes to the program's entry. Registers go by their place in NT_PRSTATUS.
struct Bootstrap {
  struct Preset {
    uint32_t place;
    uint32_t value;
  };
  uint32_t code;  // Its offset in the image.
  uint32_t size;
  // Where the code gets these.
  uint8_t agent_segment;
  uint8_t mailbox_segment;
  uint8_t cookie;
  uint8_t entry;  // Its low bit says which instruction set the thread was in.
  uint32_t preset_count;
  Preset presets[4];
};

// How a recorder uses a thread of a running process; see abi/ledger.h. All are offsets in the
// image.
struct Errands {
  // Code that runs anywhere. It makes a system call, and then takes the thread's signal mask and
  // all its registers from the stack. The mask is set by a second system call.
  uint32_t way_back;
  uint32_t way_back_size;
  uint32_t run;  // Functions with no arguments, which return to just after that first call.
  uint32_t rescue;
  uint32_t ledger;
};

// Every traced process maps the image read-only, from one segment.
struct ImageHead {
  uint8_t jump[8];   // To the agent's start.
  uint32_t machine;  // ELF's e_machine.
  uint32_t entrances[kEntrances];
  uint32_t unwind_index;
  uint32_t code_size;
  uint32_t size;  // With the zeroed data that follows the code.
  Bootstrap bootstrap;
  Errands errands;

  // The recorder fills in the rest.
  uint32_t recorder;  // A robust futex: when the recorder dies, the kernel sets kRecorderDead.
  uint32_t doorbell_segment;
  uint32_t page_size;
  // Times come from clock_gettime(CLOCK_MONOTONIC_RAW), and not from the CPU's counter.
  uint32_t uses_kernel_clock;
  // The kernel finds each robust futex at one distance from its entry in the recorder's list.
  alignas(8) uint64_t robust_entry;
};

inline constexpr uint32_t kRecorderDead = 0x40000000;  // FUTEX_OWNER_DIED

}  // namespace sonde::abi
