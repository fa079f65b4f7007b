// Checks a jump table with an entry that lands in the first 5 bytes of its function.
// builds: gcc-O2 gcc-O2-nopie
// arch: x86_64
// calls: user interpret 10
// edge: main interpret 10
#include "case.h"

unsigned interpret(const char* program);

// Operation 0 ends the program, 1 goes to byte 2 and adds one, and 2 doubles.
ASM_FUNCTION(interpret, 16,
             "   xor %eax, %eax\n"
             "1: inc %eax\n"
             "2: movzbl (%rdi), %ecx\n"
             "   inc %rdi\n"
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

int main(void) {
  static const char program[] = "\1\2\1\1\2\2\1\2\1\1";
  for (int i = 0; i < 10; i++) printf("%u\n", interpret(program + i));
}
