// Checks that an exception passes a call that has moved, and finds a landing pad that has.
// builds: gcc-O2 clang-O2
// arch: arm64
// edge: main direct 10
// edge: main indirect 10
// edge: main through_link 10
// calls: user fail_if_odd 40
// edge: direct call_first 10
// edge: indirect call_register_first 10
// under: direct user fail_if_odd 10
// under: indirect user fail_if_odd 10
// edge: guarded fail_if_odd 10
// edge: guarded clean_up 5
#include "arm64.h"

static unsigned cleaned;

extern "C" {
unsigned direct(unsigned), guarded(unsigned);
unsigned indirect(unsigned, unsigned (*)(unsigned)), through_link(unsigned, unsigned (*)(unsigned));

KEEP unsigned fail_if_odd(unsigned x) {
  if (x % 2) throw x;
  return mix(x);
}
KEEP void clean_up() { cleaned++; }
}

// A function can only start with a call if its return address is somewhere else.
#define KEEPING_LINK(callee)                                                  \
  OPEN_FRAME "str x19, [sp, #16]; .cfi_offset x19, -16; adr x19, 1f; " callee \
             "; 1: ldr x19, [sp, #16]" CLOSE_FRAME "ret"
#define FIRST(call) ".cfi_register x30, x19; " call "; add w0, w0, #1; ret x19"

ASM_FUNCTION(call_first, 4, FIRST("bl fail_if_odd"));
ASM_FUNCTION(call_register_first, 4, FIRST("blr x1"));
ASM_FUNCTION(call_link_first, 4, FIRST("blr x30"));
ASM_FUNCTION(direct, 4, KEEPING_LINK("bl call_first"));
ASM_FUNCTION(indirect, 4, KEEPING_LINK("bl call_register_first"));
ASM_FUNCTION(through_link, 4, KEEPING_LINK("mov x30, x1; b call_link_first"));

// The loop at its start moves whole, with the landing pad in it.
ASM_FUNCTION(guarded, 4,
             ".cfi_personality 0x9b, .Lpersonality; .cfi_lsda 0x1b, .Llsda\n"
             "0: b 2f; .cfi_remember_state\n"
             "   .cfi_def_cfa_offset 32; .cfi_offset x29, -32; .cfi_offset x30, -24\n"
             "1: b 5f; .cfi_restore_state\n"
             "2: cbz x29, 0b\n" OPEN_FRAME
             "3: bl fail_if_odd; .cfi_remember_state\n"
             "4:" CLOSE_FRAME
             "   ret; .cfi_restore_state\n"
             "5: str x0, [sp, #16]; bl clean_up; ldr x0, [sp, #16]; bl _Unwind_Resume\n"
             "6: .pushsection .data.rel.ro, \"aw\"\n"
             ".balign 8; .Lpersonality: .quad __gxx_personality_v0\n"
             ".popsection; .pushsection .gcc_except_table, \"a\"\n"
             ".Llsda: .byte 0xff, 0xff, 1, 8\n"  // No base, no types, 8 bytes of LEB128 call sites.
             "   .byte 3b - 0b, 4b - 3b, 1b - 0b, 0\n"
             "   .byte 5b - 0b, 6b - 5b, 0, 0\n"
             ".popsection");

int main() {
  for (unsigned i = 0; i < 40; i++) {
    try {
      printf("%u\n", i < 10   ? direct(i)
                     : i < 20 ? indirect(i, fail_if_odd)
                     : i < 30 ? through_link(i, fail_if_odd)
                              : guarded(i));
    } catch (unsigned thrown) {
      printf("threw %u %u\n", thrown, cleaned);
    }
  }
}
