// What the rest of the agent needs to know of x86-64. Each CPU has a header of this name.
#pragma once

#include <asm/unistd.h>
#include <linux/elf.h>

#include <stddef.h>
#include <stdint.h>

#include "agent/layout.h"

#pragma GCC visibility push(hidden)
namespace sonde::agent {

struct Site;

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

// The calls that not every CPU has. One that is missing gets a negative number of its own.
inline constexpr long kFork = __NR_fork;
inline constexpr long kVfork = __NR_vfork;
inline constexpr long kOpen = __NR_open;
inline constexpr long kCreat = __NR_creat;
inline constexpr long kMmap = __NR_mmap;
inline constexpr uint64_t kMmapOffsetUnit = 1;

inline uintptr_t attach_shared(uintptr_t segment) { return system_call(__NR_shmat, segment); }
inline void detach_shared(uintptr_t address) { system_call(__NR_shmdt, address); }

inline uint64_t read_counter() { return __builtin_ia32_rdtsc(); }

inline void relax() { __builtin_ia32_pause(); }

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

// If so, the probe after a call cannot tell SyscallFrame::arguments[0].
inline constexpr bool kResultReplacesFirstArgument = false;

inline constexpr unsigned kCloneTlsArgument = 4;
// The thread pointer that clone sets, given that argument.
inline uintptr_t cloned_thread_pointer(uintptr_t argument) { return argument; }

// The address of the instruction that a pointer to code stands for.
inline uintptr_t code_address(uintptr_t pointer) { return pointer; }

// From where a probe keeps the return address, to the stack pointer that its records carry.
inline constexpr uintptr_t kStackAboveReturnSlot = 0;

// The segment by which unwinders find a region's tables, and its size if they look at that.
inline constexpr uint32_t kUnwindSegment = PT_GNU_EH_FRAME;
inline constexpr uint32_t kUnwindSegmentSize = 0;

// The address of an unwinder's frame. `getter` is what a wrapper is given for that.
inline uintptr_t frame_address(uintptr_t (*getter)(void*), void* context) {
  return getter(context);
}

// Sees to the system calls that only this CPU has.
void before_cpu_syscall(SyscallFrame& frame);

// Says, as abi::SiteFlags, what the code around a return address shows of how it was made.
uint32_t inspect_return_address(uintptr_t address);

inline constexpr size_t kStubSize = 32;
inline constexpr size_t kStubsHeadSize = 4096;  // Opens with an .eh_frame_hdr.

// Composes a head and `count` stubs, which are to run `distance` bytes below `out`. Each is for the
// Site that lies as far above it.
void compose_stubs(uint8_t* out, uint32_t count, uint32_t distance);

}  // namespace sonde::agent
#pragma GCC visibility pop
