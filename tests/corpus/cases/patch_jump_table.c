// Checks a jump table with an entry that lands in the first 5 bytes of its function.
// builds: gcc-O2 gcc-O2-nopie
// arch: x86_64 i386
// calls: user interpret 10
// edge: main interpret 10
#include "x86.h"

IN_REGISTERS unsigned interpret(unsigned unused, const char* program);

// Operation 0 ends the program, 1 goes to byte 2 and adds one, and 2 doubles.
#ifdef __i386__
ASM_FUNCTION(interpret, 16,
             "   xor %eax, %eax\n"
             "1: inc %eax\n"
             "2: push %ebx" GREW(4) FIND_GOT(ebx)
             "   movzbl (%edx), %ecx\n"
             "   inc %edx\n"
             "   mov 5f@GOTOFF(%ebx, %ecx, 4), %ecx\n"
             "   add %ebx, %ecx\n"
             "   pop %ebx" GREW(-4)
             "   jmp *%ecx\n"
             "3: add %eax, %eax\n"
             "   jmp 2b\n"
             "4: ret\n"
             ".pushsection .rodata\n"
             ".balign 4\n"
             "5: .long 4b@GOTOFF, 1b@GOTOFF, 3b@GOTOFF\n"
             ".popsection");
#else
ASM_FUNCTION(interpret, 16,
             "   xor %eax, %eax\n"
             "1: inc %eax\n"
             "2: movzbl (%rsi), %ecx\n"
             "   inc %rsi\n"
             "   cmp $2, %ecx\n"
             "   ja 4f\n"
             "   lea 5f(%rip), %rdx\n"
             "   movslq (%rdx, %rcx, 4), %rcx\n"
             "   add %rdx, %rcx\n"
             "   jmp *%rcx\n"
             "3: add %eax, %eax\n"
             "   jmp 2b\n"
             "4: ret\n"
             ".pushsection .rodata\n"
             ".balign 4\n"
             "5: .long 4b - 5b, 1b - 5b, 3b - 5b\n"
             ".popsection");
#endif

int main(void) {
  static const char program[] = "\1\2\1\1\2\2\1\2\1\1";
  for (int i = 0; i < 10; i++) printf("%u\n", interpret(0, program + i));
}
