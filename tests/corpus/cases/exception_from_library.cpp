// Checks exceptions thrown in our library and in the C++ runtime, through frames of both sides.
// builds: gcc-O2 gcc-O2-noplt-now clang-O2-llvm-unwind
// library: libthrower.so
// calls: library visit 10
// calls: library refuse 5
// edge: attempt visit 10
// edge: visit callback 10
// edge: callback refuse 5
// edge: attempt recover 10
#include "case.h"

#include <stdexcept>
#include <string>

extern "C" unsigned visit(unsigned (*callback)(unsigned), unsigned x);
unsigned refuse(unsigned x);

#ifdef LIBRARY

unsigned visit(unsigned (*callback)(unsigned), unsigned x) { return mix(callback(x)); }
unsigned refuse(unsigned) { throw std::runtime_error("refused"); }

#else

KEEP unsigned callback(unsigned x) { return mix(x % 2 ? refuse(x) : std::string("ab").at(x + 2)); }
KEEP unsigned recover(unsigned x) { return mix(x); }

KEEP unsigned attempt(unsigned x) {
  try {
    return visit(callback, x);
  } catch (const std::exception& error) {
    return mix(recover(error.what()[0]));
  }
}

int main() {
  for (unsigned i = 0; i < 10; i++) printf("%u\n", attempt(i));
}

#endif
