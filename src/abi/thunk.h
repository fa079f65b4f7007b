// How the thunks that the planner writes hand over to the agent. Freestanding.
//
// A module's thunks live in one read-only, executable *area* within a branch's reach of the module.
// The area opens with one pointer for each Entrance, which the recorder fills in. Other CPUs
// have a header of this name in their folder. On x86-64:
//
//   A call, to a function or an import. The agent keeps every register and the flags, uses the red
//   zone, and goes on at `resume` with the stack pointer that it was given.
//           mov  %r11, -8(%rsp)
//           lea  resume(%rip), %r11
//           jmp  *kCall(%rip)
//           .byte ReturnRule
//       resume:
//           the displaced instructions and a jump back; for an import, jmp *slot(%rip)
//
//   A system call, right before the instruction and right after it. The instruction clobbers rcx
//   anyway; the agent keeps all else, the flags too. Before it, the agent may change eax.
//           lea  -128(%rsp), %rsp
//           mov  $ARGUMENT, %ecx
//           call *kBeforeSyscall(%rip)      ARGUMENT: 1 if the site has a probe after it, or 0
//        or call *kAfterSyscall(%rip)       ARGUMENT: the number, or -1 if the code does not show
//        it
//           lea  128(%rsp), %rsp
//
//   A wrapper, which the agent runs instead of a function of two arguments.
//           lea  original(%rip), %rcx
//           lea  _Unwind_GetIP(%rip), %rdx  for kUnwindBacktrace only
//           jmp  *ENTRANCE(%rip)
//       original:
//           the displaced instructions and a jump back
#pragma once

#include <stdint.h>

namespace sonde::abi {

enum class Entrance : uint8_t {
  kCall,
  kBeforeSyscall,
  kAfterSyscall,
  kFindObject,       // Wraps _dl_find_object.
  kIteratePhdr,      // Wraps dl_iterate_phdr.
  kUnwindBacktrace,  // Wraps _Unwind_Backtrace.
  kPersonality,      // Only on 32-bit ARM.
  kCancellable,      // Stands in for Plan::cancellable. Its thunk is only the jump.
};

inline constexpr uint32_t kEntrances = 8;
inline constexpr uint32_t kEntranceSize = 8;  // Entrance N is at N * kEntranceSize in the area.

enum class ReturnRule : uint8_t {
  kRedirect = 0,
  // The callee acts on its return address, so it must get the real one, also after a tail call.
  kKeep = 1,
};

// May be added to a ReturnRule. The function is in a library that is not traced inside, and has a
// probe only because traced code may call it through a pointer. Calls from other code pass
// unrecorded.
inline constexpr uint8_t kFromTracedCodeOnly = 2;

}  // namespace sonde::abi
