// What the rest of the agent needs to know of x86-64, beside x86/common.h. Each CPU has a header of
// this name.
#pragma once

#include "agent/x86/common.h"

#pragma GCC visibility push(hidden)
namespace sonde::agent {

inline long system_call(long number, uintptr_t a = 0, uintptr_t b = 0, uintptr_t c = 0,
                        uintptr_t d = 0, uintptr_t e = 0, uintptr_t f = 0) {
  register uintptr_t r10 asm("r10") = d;
  register uintptr_t r8 asm("r8") = e;
  register uintptr_t r9 asm("r9") = f;
  asm volatile("syscall"
               : "+a"(number)
               : "D"(a), "S"(b), "d"(c), "r"(r10), "r"(r8), "r"(r9)
               : "rcx", "r11", "memory");
  return number;
}

inline constexpr long kMmap = __NR_mmap;
inline constexpr uint64_t kMmapOffsetUnit = 1;

inline uintptr_t attach_shared(uintptr_t segment) { return system_call(__NR_shmat, segment); }
inline void detach_shared(uintptr_t address) { system_call(__NR_shmdt, address); }

// By the TLS ABI, the thread pointer points to itself.
inline uintptr_t thread_pointer() {
  uintptr_t pointer = 0;
  asm volatile("mov %%fs:0, %0" : "=r"(pointer));
  return pointer;
}

// Lends the process a thread pointer until it sets its own, since reading a null one would fault.
bool lend_thread_pointer();

// The program's registers at a system call, as probes.S saves them.
struct SyscallFrame {
  uintptr_t number;  // After the call, its result.
  uintptr_t arguments[6];
  uintptr_t site_argument;  // See abi/thunk.h.
  uintptr_t r11;
  uintptr_t frame_pointer;
  uintptr_t flags;
  uintptr_t thunk;
};

// The program's stack pointer: above the frame lies the red zone.
inline uintptr_t program_stack(const SyscallFrame& frame) {
  return reinterpret_cast<uintptr_t>(&frame + 1) + 128;
}

// Which words of a signal's ucontext are the instruction pointer and a system call's result.
inline constexpr unsigned kContextPc = 21;
inline constexpr unsigned kContextResult = 18;

// Whether the instruction before `pc`, which is that of the context, is a system call.
inline bool follows_syscall(const uint8_t* pc, const uintptr_t* /*context*/) {
  return pc[-2] == 0x0f && pc[-1] == 0x05;  // syscall
}

// In place of the one in syscall_records.h. As in probes.S, it needs no lock.
inline bool claim_slot(uint64_t& slot, uint64_t expected, uint64_t claim) {
  bool claimed = false;
  asm volatile("cmpxchg %3, %1; prefetchw 512(%4)"
               : "=@ccz"(claimed), "+m"(slot), "+a"(expected)
               : "r"(claim), "r"(&slot)
               : "memory");
  return claimed;
}

inline constexpr unsigned kCloneTlsArgument = 4;
// The thread pointer that clone sets, given that argument.
inline uintptr_t cloned_thread_pointer(uintptr_t argument) { return argument; }

}  // namespace sonde::agent
#pragma GCC visibility pop
