// What the rest of the agent needs to know of i386, beside x86/common.h. See x86_64/cpu.h.
#pragma once

#include "agent/x86/common.h"

#pragma GCC visibility push(hidden)
namespace sonde::agent {

// In probes.S, since it takes every register.
extern "C" long sonde_system_call(long number, uintptr_t a, uintptr_t b, uintptr_t c, uintptr_t d,
                                  uintptr_t e, uintptr_t f);

inline long system_call(long number, uintptr_t a = 0, uintptr_t b = 0, uintptr_t c = 0,
                        uintptr_t d = 0, uintptr_t e = 0, uintptr_t f = 0) {
  return sonde_system_call(number, a, b, c, d, e, f);
}

inline constexpr long kMmap = __NR_mmap2;
inline constexpr uint64_t kMmapOffsetUnit = 4096;

uintptr_t attach_shared(uintptr_t segment);
void detach_shared(uintptr_t address);

// By the TLS ABI, the thread pointer points to itself. To lend one would take one of the three
// descriptors that a thread may have, so a thread that has none yet goes by a constant.
inline uintptr_t thread_pointer() {
  uint16_t selector = 0;
  asm volatile("mov %%gs, %0" : "=r"(selector));
  uintptr_t pointer = NO_THREAD_POINTER;
  if (selector != 0) asm volatile("mov %%gs:0, %0" : "=r"(pointer));
  return pointer;
}

inline bool lend_thread_pointer() { return true; }

// The program's registers at a system call, as probes.S saves them.
struct SyscallFrame {
  uintptr_t number;  // After the call, its result.
  uintptr_t arguments[6];
  uintptr_t flags;
  uintptr_t thunk;
  uintptr_t site_argument;  // See abi/thunk.h.
};

// The program's stack pointer at the site.
inline uintptr_t program_stack(const SyscallFrame& frame) {
  return reinterpret_cast<uintptr_t>(&frame + 1);
}

inline constexpr unsigned kContextPc = 19;
inline constexpr unsigned kContextResult = 16;

// sysenter, too, returns behind this instruction.
inline bool follows_syscall(const uint8_t* pc, const uintptr_t* /*context*/) {
  return pc[-2] == 0xcd && pc[-1] == 0x80;  // int $0x80
}

inline constexpr unsigned kCloneTlsArgument = 3;
uintptr_t cloned_thread_pointer(uintptr_t argument);

}  // namespace sonde::agent
#pragma GCC visibility pop
