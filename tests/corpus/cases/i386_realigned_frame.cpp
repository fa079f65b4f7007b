// Checks frames that realign the stack and copy their return address, and exceptions through them.
// builds: gcc-O0 gcc-O2 clang-O2
// arch: i386
// edge: main realigned 10
// edge: realigned fill 10
// edge: main after 10
#include "case.h"

KEEP void fill(char* aligned, char* grown, unsigned x) {
  CHECK(reinterpret_cast<unsigned long>(aligned) % 64 == 0);
  if (x % 2) throw x;
  *aligned = *grown = static_cast<char>(mix(x));
}

KEEP __attribute__((force_align_arg_pointer)) unsigned realigned(unsigned x) {
  alignas(64) char aligned[64];
  auto* grown = static_cast<char*>(__builtin_alloca(x + 1));
  fill(aligned, grown, x);
  return mix(*aligned + *grown);
}

KEEP unsigned after(unsigned x) { return mix(x); }

int main() {
  for (unsigned i = 0; i < 10; i++) {
    try {
      printf("%u\n", realigned(i));
    } catch (unsigned thrown) {
      printf("threw %u\n", thrown);
    }
    after(i);
  }
}
