// Checks what is passed outside the usual arguments: al for varargs, r10, r11 and the flags.
// builds: gcc-O2 clang-O2 gcc-O2-noplt-now
// also: musl-O2
// arch: x86_64
// calls: library snprintf 100
// edge: main sum_of 100
// edge: pass_hidden take_hidden 100
// edge: read_flags compare 100
#include "case.h"

#include <stdarg.h>

unsigned long pass_hidden(unsigned long), read_flags(unsigned long, unsigned long);

ASM_FUNCTION(take_hidden, 16, "adc %r10, %rax; add %r11, %rax; inc %r10; inc %r11; ret");
ASM_FUNCTION(pass_hidden, 16,
             "mov %rdi, %rax; imul $1000, %rdi, %r10; imul $1000000, %rdi, %r11\n"
             "bt $0, %edi\n"
             "call take_hidden\n"
             "add %r10, %rax; add %r11, %rax; ret");

// Returns its result in the flags.
ASM_FUNCTION(compare, 16, "mov %rdi, %rax; cmp %rsi, %rax; ret");
ASM_FUNCTION(read_flags, 16,
             "mov %rdi, %rdi; nop; nop; call compare; pushf; pop %rax; and $0x8d5, %eax; ret");

KEEP double sum_of(int count, ...) {
  va_list arguments;
  va_start(arguments, count);
  double sum = 0;
  while (count-- > 0) sum += va_arg(arguments, double);
  va_end(arguments);
  return sum;
}

int main(void) {
  for (unsigned long i = 0; i < 100; i++) {
    char text[64];
    snprintf(text, sizeof text, "%.2f %.2f", sum_of(3, i * 0.5, 1.25, 2.5), i * 0.25);
    printf("%s %lu %lx\n", text, pass_hidden(i), read_flags(i << 58, 20ul << 58));
  }
}
