// Helpers for the cases in arm64 assembly. Include first.
#pragma once

#include "case.h"

#define OPEN_FRAME                                      \
  "stp x29, x30, [sp, #-32]!; .cfi_def_cfa_offset 32\n" \
  ".cfi_offset x29, -32; .cfi_offset x30, -24; mov x29, sp\n"
#define CLOSE_FRAME \
  "\nldp x29, x30, [sp], #32; .cfi_def_cfa_offset 0; .cfi_restore x29; .cfi_restore x30\n"

// More than a move of instructions takes in.
#define FAR "\n.rept 64; add x9, x9, #0; .endr\n"

// These do nothing on a CPU without them, and need no option of the assembler.
#define BTI_C "hint 34\n"
#define PACIASP "hint 25; .cfi_negate_ra_state\n"
#define AUTIASP "hint 29; .cfi_negate_ra_state\n"
