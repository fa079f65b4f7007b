// Checks what is passed outside the stack: regparm, every other register, the flags, and edx:eax.
// builds: gcc-O2 clang-O2
// arch: i386
// edge: main widen 100
// edge: pass_hidden take_hidden 100
// edge: read_flags compare 100
#include "x86.h"

IN_REGISTERS unsigned pass_hidden(unsigned);
IN_REGISTERS unsigned read_flags(unsigned, unsigned);

#define EACH(operation) ".irp r, ebx, ecx, edx, esi, edi, ebp\n" operation "\n.endr\n"

ASM_FUNCTION(take_hidden, 16, "adc $0, %eax\n" EACH("add %\\r, %eax; inc %\\r") "ret");
ASM_FUNCTION(
    pass_hidden, 16,
    "pusha" GREW(32)
        EACH("lea 1(%eax, %eax, 4), %eax; mov %eax, %\\r") "bt $0, %eax; call take_hidden\n" EACH(
            "rol $3, %eax; add %\\r, %eax") "mov %eax, 28(%esp); popa" GREW(-32) "ret");

// Returns its result in the flags.
ASM_FUNCTION(compare, 16, "mov %eax, %ecx; cmp %edx, %ecx; ret");
ASM_FUNCTION(read_flags, 16,
             "mov %eax, %eax; nop; nop; nop; call compare; pushf" GREW(4) "pop %eax" GREW(
                 -4) "and $0x8d5, %eax; ret");

KEEP IN_REGISTERS unsigned long long widen(unsigned a, unsigned b, unsigned c) {
  return (unsigned long long)mix(a) * b + c;
}

int main(void) {
  for (unsigned i = 0; i < 100; i++)
    printf("%llu %u %x\n", widen(i, ~i, 7), pass_hidden(i), read_flags(i << 26, 20u << 26));
}
