// abi/thunk.h for i386. Freestanding.
//
// There is no red zone and no free register, so all goes by the stack. Addresses are absolute.
//
//   A call. The agent keeps every register and the flags. It leaves the word that the thunk pushed,
//   and goes on at a stub or else at `drop`; either takes the word off.
//           push $resume
//           jmp  *kCall
//       drop:
//           lea  4(%esp), %esp
//           jmp  resume
//           .byte ReturnRule
//       resume:
//           the displaced instructions and a jump back; for an import, jmp *slot
//
//   A system call, right before the site and right after it. The agent keeps the flags and all but
//   eax, which it may change.
//           push $ARGUMENT                  as in abi/thunk.h
//           call *kBeforeSyscall            or kAfterSyscall
//           lea  4(%esp), %esp
//
//   A wrapper, of a function that takes its two arguments on the stack.
//           mov  $_Unwind_GetIP, %edx       for kUnwindBacktrace only
//           mov  $original, %ecx
//           jmp  *ENTRANCE
//       original:
//           the displaced instructions and a jump back
#pragma once

#define DROP_TO_RESUME 7
