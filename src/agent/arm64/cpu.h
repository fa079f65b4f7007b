// What the rest of the agent needs to know of arm64. x86_64/cpu.h says what each name is for.
#pragma once

#include <asm/unistd.h>
#include <linux/elf.h>
#include <stddef.h>
#include <stdint.h>

#include "abi/arm64/thunk.h"
#include "agent/layout.h"

#pragma GCC visibility push(hidden)
namespace sonde::agent {

inline long system_call(long number, uintptr_t a = 0, uintptr_t b = 0, uintptr_t c = 0,
                        uintptr_t d = 0, uintptr_t e = 0, uintptr_t f = 0) {
  register uintptr_t x0 asm("x0") = a;
  register uintptr_t x1 asm("x1") = b;
  register uintptr_t x2 asm("x2") = c;
  register uintptr_t x3 asm("x3") = d;
  register uintptr_t x4 asm("x4") = e;
  register uintptr_t x5 asm("x5") = f;
  register long x8 asm("x8") = number;
  asm volatile("svc 0"
               : "+r"(x0)
               : "r"(x1), "r"(x2), "r"(x3), "r"(x4), "r"(x5), "r"(x8)
               : "memory");
  return static_cast<long>(x0);
}

inline constexpr long kFork = -2;
inline constexpr long kVfork = -3;
inline constexpr long kOpen = -4;
inline constexpr long kCreat = -5;
inline constexpr long kMmap = __NR_mmap;
inline constexpr uint64_t kMmapOffsetUnit = 1;

inline uintptr_t attach_shared(uintptr_t segment) { return system_call(__NR_shmat, segment); }
inline void detach_shared(uintptr_t address) { system_call(__NR_shmdt, address); }

inline uint64_t read_counter() {
  uint64_t ticks = 0;
  asm volatile("mrs %0, cntvct_el0" : "=r"(ticks));
  return ticks;
}

inline constexpr bool kProbesKnowKernelClock = false;

// The counter takes one instruction, which waits for no other.
inline constexpr bool kProbesSpareClock = false;
inline bool renew_mark() { return true; }

inline bool is_stepping() { return false; }
inline void toggle_stepping() {}

inline void relax() { asm volatile("yield"); }

inline uintptr_t thread_pointer() {
  uintptr_t pointer = 0;
  asm volatile("mrs %0, tpidr_el0" : "=r"(pointer));
  return pointer;
}

bool lend_thread_pointer();

struct SyscallFrame {
  uintptr_t number;  // After the call, its result.
  uintptr_t arguments[6];
  uintptr_t x6;
  uintptr_t x7;
  uintptr_t site_argument;
  uintptr_t x17;
  uintptr_t flags;
  uintptr_t x8;
  uintptr_t thunk;
};

inline uintptr_t program_stack(const SyscallFrame& frame) {
  return reinterpret_cast<uintptr_t>(&frame + 1) + abi::arm64::kPushed;
}

inline constexpr bool kResultReplacesFirstArgument = true;

inline constexpr unsigned kContextPc = 55;
inline constexpr unsigned kContextResult = 23;

inline bool follows_syscall(const uint8_t* pc, const uintptr_t* /*context*/) {
  return reinterpret_cast<const uint32_t*>(pc)[-1] == 0xd4000001;  // svc #0
}

inline constexpr unsigned kCloneTlsArgument = 3;
inline uintptr_t cloned_thread_pointer(uintptr_t argument) { return argument; }

inline uintptr_t code_address(uintptr_t pointer) { return pointer; }

// Records carry the stack pointer of the function's entry: past x30 itself, the six registers that
// every probe saves, and the thunk's two.
inline constexpr uintptr_t kStackAboveReturnSlot = 8 + 48 + abi::arm64::kPushed;

inline constexpr uint32_t kUnwindSegment = PT_GNU_EH_FRAME;
inline constexpr uint32_t kUnwindSegmentSize = 0;

inline uintptr_t frame_address(uintptr_t (*getter)(void*), void* context) {
  return getter(context);
}

inline void before_cpu_syscall(SyscallFrame&) {}

uint32_t inspect_return_address(uintptr_t address);

inline constexpr size_t kStubSize = 32;
inline constexpr size_t kStubsHeadSize = 1024;  // Opens with an .eh_frame_hdr.

void compose_stubs(uint8_t* out, uint32_t count, uint32_t distance);

}  // namespace sonde::agent
#pragma GCC visibility pop
