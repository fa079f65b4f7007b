// The part of cpu.h that is the same for x86-64 and i386.
#pragma once

#include <asm/unistd.h>
#include <linux/elf.h>
#include <stddef.h>
#include <stdint.h>

#include "agent/layout.h"
#include "agent/x86/mark.h"

#pragma GCC visibility push(hidden)
namespace sonde::agent {

struct Site;
struct SyscallFrame;

// The calls that not every CPU has. One that is missing gets a negative number of its own.
inline constexpr long kFork = __NR_fork;
inline constexpr long kVfork = __NR_vfork;
inline constexpr long kOpen = __NR_open;
inline constexpr long kCreat = __NR_creat;

// If so, the probe after a call cannot tell SyscallFrame::arguments[0].
inline constexpr bool kResultReplacesFirstArgument = false;

inline uint64_t read_counter() { return __builtin_ia32_rdtsc(); }

// If not, with that clock every record takes the slow path.
inline constexpr bool kProbesKnowKernelClock = false;

// If not, only the slow path can leave the clock out.
inline constexpr bool kProbesSpareClock = true;

// Sets the mark of sampling.h, and returns whether it was there. It is a null selector other than
// 0, in a segment register that programs do not use, and iret makes it 0. A program that has put a
// selector there keeps it, and has all its calls timed.
inline bool renew_mark() {
  uint16_t selector = 0;
  asm volatile("mov %%" MARK_REGISTER_NAME ", %0" : "=r"(selector) : : "memory");
  if (selector == 0) asm volatile("mov %0, %%" MARK_REGISTER_NAME : : "r"(MARK) : "memory");
  return selector == MARK;
}

// Whether the thread takes a SIGTRAP after each instruction, as a program may ask for itself. The
// compiler's builtins for the flags have no unwind information.
bool is_stepping() asm("sonde_is_stepping");
void toggle_stepping() asm("sonde_toggle_stepping");

inline void relax() { __builtin_ia32_pause(); }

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

// Whether the bytes before `end` would be a call.
bool ends_call(const uint8_t* end);

}  // namespace sonde::agent
#pragma GCC visibility pop
