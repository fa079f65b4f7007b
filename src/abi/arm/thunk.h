// abi/thunk.h for 32-bit ARM. Freestanding.
//
// Every entrance is ARM code. An address of Thumb code has its low bit set, here and in
// Probe::resume. Nothing below needs more than ARMv5TE; how a thunk gets there is up to the
// planner.
//
//   A call. The agent keeps the flags and every register but ip and lr. It goes on at `resume` with
//   the stack that it was given, and in lr the address to return to.
//           push {ip, lr}
//           lr = resume
//           jump to kCall                   ip may be used for this
//           .byte ReturnRule                the byte before the instruction at `resume`
//       resume:
//           ldr  ip, [sp], #8
//           the displaced instructions and a jump back; for an import, a jump through its slot
//
//   A system call, right before the instruction and right after it. The agent keeps all but ip and
//   lr. It may change r7 before the call, and r0 after it.
//           push {ip, lr}
//           ip = ARGUMENT                   as in abi/thunk.h
//           call kBeforeSyscall or kAfterSyscall
//           pop  {ip, lr}
//
//   A wrapper. kFindObject wraps __gnu_Unwind_Find_exidx here.
//           r3 = original
//           jump to the entrance            ip may be used for this
//
// ARM's unwind tables have no expressions, so the agent's own personality routine unwinds all of
// the tracer's code, by the UnwindIndex at Plan::unwind_index. A static program never asks for
// other tables than its own. So there the planner also points the last entry of .ARM.exidx, which
// covers all higher addresses, at UnwindIndex::routine, and sets Plan::area_lies_above.
#pragma once

#include <stdint.h>

namespace sonde::abi::arm {

// Aligned to 4 bytes, and followed by its rows.
struct UnwindIndex {
  uint32_t begin;        // An entry of .ARM.exidx: the 31-bit distance from here to the area,
  uint32_t table = 4;    // and that to its table, which is the next word.
  uint32_t routine = 4;  // The distance to the personality routine, which is the next word.
  uint32_t jump;         // An ARM instruction that leads to kPersonality. It may use ip.
  uint32_t rows;
};

// How to leave the area from any instruction between this row's offset and the next one's.
struct UnwindRow {
  enum Saved : uint16_t { kNothing, kIpAndLr };  // At the stack pointer.
  uint32_t offset;
  // The address of the module's instruction that the thread is as good as at. With 0, it is as good
  // as at a function's entry, and returns to lr.
  uint32_t original;
  uint16_t pushed;  // Bytes, beyond what the stack holds there.
  Saved saved;
};

}  // namespace sonde::abi::arm
