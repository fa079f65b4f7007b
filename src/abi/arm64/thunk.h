// abi/thunk.h for arm64.
//
// There is no red zone and no register is free, so a thunk pushes what it uses. Neither the area
// nor the agent is in guarded pages, so they need no landing marks. Where a function opens with
// paciasp, which must stay as its landing mark, the thunk strips the signature from x30 first and
// signs again last: the agent never sees a signed return address.
//
//   A call. The agent keeps the flags and every register but x16, x17 and x30. It goes on at
//   `resume` with the stack that it was given, and in x30 the address to return to.
//           stp  x16, x17, [sp, #-16]!
//           ldr  x16, kCall
//           adr  x17, resume
//           br   x16
//           .byte 0, 0, 0, ReturnRule
//       resume:
//           ldp  x16, x17, [sp], #16
//           the displaced instructions and a branch back; for an import, the caller's own br
//
//   A system call, right before the instruction and right after it. The agent keeps all but x16 and
//   x30. It may change x8 before the call, and x0 after it.
//           stp  x16, x30, [sp, #-16]!
//           ldr  x30, kBeforeSyscall or kAfterSyscall
//           mov  w16, #ARGUMENT             as in abi/thunk.h
//           blr  x30
//           ldp  x16, x30, [sp], #16
//
//   A wrapper.
//           adr  x3, original
//           x2 = _Unwind_GetIP              for kUnwindBacktrace only
//           ldr  x16, ENTRANCE
//           br   x16
#pragma once

namespace sonde::abi::arm64 {

inline constexpr unsigned kPushed = 16;  // By either kind of probe, in bytes.

}  // namespace sonde::abi::arm64
