// What the rest of the agent needs to know of 32-bit ARM. x86_64/cpu.h says what each name is for.
#pragma once

#include <asm/unistd.h>
#include <stddef.h>
#include <stdint.h>

#include "agent/layout.h"

#pragma GCC visibility push(hidden)
namespace sonde::agent {

inline long system_call(long number, uintptr_t a = 0, uintptr_t b = 0, uintptr_t c = 0,
                        uintptr_t d = 0, uintptr_t e = 0, uintptr_t f = 0) {
  register uintptr_t r0 asm("r0") = a;
  register uintptr_t r1 asm("r1") = b;
  register uintptr_t r2 asm("r2") = c;
  register uintptr_t r3 asm("r3") = d;
  register uintptr_t r4 asm("r4") = e;
  register uintptr_t r5 asm("r5") = f;
  register long r7 asm("r7") = number;
  asm volatile("svc 0"
               : "+r"(r0)
               : "r"(r1), "r"(r2), "r"(r3), "r"(r4), "r"(r5), "r"(r7)
               : "memory");
  return static_cast<long>(r0);
}

inline constexpr long kFork = __NR_fork;
inline constexpr long kVfork = __NR_vfork;
inline constexpr long kOpen = __NR_open;
inline constexpr long kCreat = __NR_creat;
inline constexpr long kMmap = __NR_mmap2;
inline constexpr uint64_t kMmapOffsetUnit = 4096;

inline uintptr_t attach_shared(uintptr_t segment) { return system_call(__NR_shmat, segment); }
inline void detach_shared(uintptr_t address) { system_call(__NR_shmdt, address); }

inline uint64_t read_counter() {
  uint64_t ticks = 0;
  asm volatile("mrrc p15, 1, %Q0, %R0, c14" : "=r"(ticks));
  return ticks;
}

inline constexpr bool kProbesKnowKernelClock = __ARM_ARCH < 7;

// The counter takes one instruction, which waits for no other.
inline constexpr bool kProbesSpareClock = false;
inline bool renew_mark() { return true; }

inline bool is_stepping() { return false; }
inline void toggle_stepping() {}

inline void relax() { asm volatile(""); }

inline uintptr_t thread_pointer() {
#if __ARM_ARCH >= 7
  uintptr_t pointer = 0;
  asm volatile("mrc p15, 0, %0, c13, c0, 3" : "=r"(pointer));
  return pointer;
#else
  return reinterpret_cast<uintptr_t (*)()>(0xffff0fe0)();  // The kernel's __kuser_get_tls.
#endif
}

bool lend_thread_pointer();

// A word for the number, and then the frame of probes.S.
struct SyscallFrame {
  uintptr_t number;  // After the call, its result.
  uintptr_t arguments[6];
  uintptr_t r6_to_r11[6];
  uintptr_t site_argument;
  uintptr_t unused[2];
  uintptr_t thunk;
};

// Above the frame, and the two words that the thunk has pushed.
inline uintptr_t program_stack(const SyscallFrame& frame) {
  return reinterpret_cast<uintptr_t>(&frame + 1) + 8;
}

inline constexpr bool kResultReplacesFirstArgument = true;

inline constexpr unsigned kContextPc = 23;
inline constexpr unsigned kContextResult = 8;

inline bool follows_syscall(const uint8_t* pc, const uintptr_t* context) {
  const bool is_thumb = (context[kContextPc + 1] & 0x20) != 0;
  return pc[-1] == (is_thumb ? 0xdf : 0xef);  // svc
}

inline constexpr unsigned kCloneTlsArgument = 3;
inline uintptr_t cloned_thread_pointer(uintptr_t argument) { return argument; }

inline uintptr_t code_address(uintptr_t pointer) { return pointer & ~uintptr_t{1}; }

inline constexpr uintptr_t kStackAboveReturnSlot = 4;

inline constexpr uint32_t kUnwindSegment = 0x70000001;  // PT_ARM_EXIDX
inline constexpr uint32_t kUnwindSegmentSize = 8;

uintptr_t frame_address(uintptr_t (*getter)(void*), void* context);

void before_cpu_syscall(SyscallFrame& frame);

uint32_t inspect_return_address(uintptr_t address);

inline constexpr size_t kStubSize = 16;
inline constexpr size_t kStubsHeadSize = 64;  // Opens with an UnwindIndex that has no rows.

void compose_stubs(uint8_t* out, uint32_t count, uint32_t distance);

}  // namespace sonde::agent
#pragma GCC visibility pop
