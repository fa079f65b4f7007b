// Checks a landing pad in the first 5 bytes of its function.
// builds: gcc-O2 clang-O2-llvm-unwind
// arch: x86_64 i386
// calls: user guarded 10
// edge: main guarded 10
// edge: guarded fail 10
// edge: guarded clean_up 10
#include "x86.h"

static unsigned cleaned;

extern "C" {
IN_REGISTERS void guarded(unsigned);
KEEP IN_REGISTERS void fail(unsigned x) { throw mix(x); }
KEEP void clean_up() { cleaned++; }
}

ASM_FUNCTION(guarded, 16,
             ".cfi_personality 0x9b, .Lpersonality\n"
             ".cfi_lsda 0x1b, .Llsda\n"
#ifdef __i386__
             "   push %ebx" GREW(4) ".cfi_offset %ebx, -8\n"
             "   jmp 2f\n"
             "1:" GREW(8) "mov %eax, (%esp)\n"
             "   call clean_up\n" FIND_GOT(ebx)
             "   call _Unwind_Resume@PLT\n" GREW(-8)
             "2: sub $8, %esp" GREW(8)
             "   call fail\n"
             "3: add $12, %esp" GREW(-12)
#else
             "   push %rbx; .cfi_adjust_cfa_offset 8; .cfi_offset %rbx, -16\n"
             "   jmp 2f\n"
             "1: mov %rax, %rbx\n"
             "   call clean_up\n"
             "   mov %rbx, %rdi\n"
             "   call _Unwind_Resume@PLT\n"
             "2: call fail\n"
             "3: pop %rbx; .cfi_adjust_cfa_offset -8\n"
#endif
             "   ret\n"
             ".pushsection .data.rel.ro, \"aw\"\n"
             ".balign 8\n"
             ".Lpersonality: .dc.a __gxx_personality_v0\n"
             ".popsection\n"
             ".pushsection .gcc_except_table, \"a\"\n"
             ".Llsda: .byte 0xff, 0xff, 1, 8\n"  // No base, no types, 8 bytes of LEB128 call sites.
             "   .byte 1b - guarded, 2b - 1b, 0, 0\n"
             "   .byte 2b - guarded, 3b - 2b, 1b - guarded, 0\n"
             ".popsection");

int main() {
  for (unsigned i = 0; i < 10; i++) {
    try {
      guarded(i);
    } catch (unsigned thrown) {
      printf("%u %u\n", thrown, cleaned);
    }
  }
}
