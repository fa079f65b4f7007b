// For the cases whose assembly serves both x86-64 and i386.
#pragma once

#include "case.h"

// X86() gives its first argument on x86-64 and its second on i386. There, IN_REGISTERS passes the
// first arguments in eax, edx and ecx.
#ifdef __i386__
#define X86(wide, narrow) narrow
#define IN_REGISTERS __attribute__((regparm(3)))
#else
#define X86(wide, narrow) wide
#define IN_REGISTERS
#endif

#define GREW(bytes) ";.cfi_adjust_cfa_offset " #bytes "\n"

// Keep the stack aligned for a call.
#define OPEN_FRAME X86("push %rax" GREW(8), "sub $12, %esp" GREW(12))
#define CLOSE_FRAME X86(";pop %rcx" GREW(-8), ";add $12, %esp" GREW(-12))

// On i386: puts the GOT's address into a register, in the way of clang.
#define FIND_GOT(holder)                     \
  "call 8f" GREW(4) "8: pop %" #holder GREW( \
      -4) "9: add $_GLOBAL_OFFSET_TABLE_ + (9b - 8b), %" #holder "\n"
