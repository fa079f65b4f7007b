// Checks first instructions that fetch their own address, and first calls through the stack.
// builds: gcc-O2 gcc-O2-nopie gcc-O2-cet
// also: gcc-O2-static
// arch: i386
// calls: user own_get_pc_thunk_cx 0
// edge: main by_thunk 10
// edge: main by_stripped_thunk 10
// edge: main by_pop 10
// edge: main by_own_table 10
// edge: main call_argument 10
// edge: call_argument seven 10
// edge: main where 10
#include "x86.h"

__attribute__((used)) unsigned counter = 5;

unsigned by_thunk(void), by_stripped_thunk(void), by_pop(void), call_argument(unsigned (*)(void));
IN_REGISTERS unsigned by_own_table(unsigned);

ASM_FUNCTION(own_get_pc_thunk_cx, 16, "mov (%esp), %ecx; ret");
ASM_FUNCTION(by_thunk, 16,
             "call own_get_pc_thunk_cx; add $_GLOBAL_OFFSET_TABLE_, %ecx\n"
             "mov counter@GOTOFF(%ecx), %eax; ret");
ASM_FUNCTION(by_stripped_thunk, 16,
             "call 1f; add $counter - ., %eax; incl (%eax); mov (%eax), %eax; ret\n"
             ".subsection 1; 1: mov (%esp), %eax; ret; .subsection 0");
ASM_FUNCTION(by_pop, 16, FIND_GOT(eax) "mov counter@GOTOFF(%eax), %eax; ret");
// As cryptographic libraries do: a table among the code, relative to a label.
ASM_FUNCTION(by_own_table, 16,
             "call 1f" GREW(4) "1: pop %ecx" GREW(-4)
             "and $1, %eax; add 2f - 1b(%ecx, %eax, 4), %ecx; jmp *%ecx\n"
             "2: .long 3f - 1b, 4f - 1b\n"
             "3: inc %eax\n"
             "4: add $3, %eax; ret");
ASM_FUNCTION(seven, 16, "mov $7, %eax; ret");
ASM_FUNCTION(call_argument, 16, "call *4(%esp); inc %eax; ret");
unsigned seven(void);

// It has the very bytes of a thunk.
ASM_FUNCTION(where, 16, "mov (%esp), %eax; ret");
char* where(void);

int main(void) {
  for (int i = 0; i < 10; i++) {
    printf("%u %u %u %u %u %td\n", by_thunk(), by_stripped_thunk(), by_pop(), by_own_table(i),
           call_argument(seven), where() - (char*)main);
  }
}
