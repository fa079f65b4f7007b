// Without floating-point registers, gcc leaves atomic operations on 64 bits to a library.
#include <stdint.h>

#pragma GCC visibility push(hidden)
extern "C" {
bool sonde_exchange(void* place, uint64_t* expected,
                    uint64_t value) asm("__atomic_compare_exchange_8");
uint64_t sonde_load(const volatile uint32_t* halves) asm("__atomic_load_8");
void sonde_store(uint32_t* halves, uint64_t value) asm("__atomic_store_8");
}
#pragma GCC visibility pop

// The cmpxchg8b of QEMU 7.2 may take an earlier operand for the flags, and so set any of them, even
// the one for virtual 8086 mode. The clc makes it work them out first.
bool sonde_exchange(void* place, uint64_t* expected, uint64_t value) {
  bool equal = false;
  asm volatile("clc; lock cmpxchg8b (%2)"
               : "=@ccz"(equal), "+A"(*expected)
               : "S"(place), "b"(static_cast<uint32_t>(value)),
                 "c"(static_cast<uint32_t>(value >> 32))
               : "memory");
  return equal;
}

// A low half belongs with the high half that is there both before and after it.
uint64_t sonde_load(const volatile uint32_t* halves) {
  for (;;) {
    const uint32_t high = halves[1];
    const uint32_t low = halves[0];
    if (halves[1] == high) return uint64_t{high} << 32 | low;
  }
}

void sonde_store(uint32_t* halves, uint64_t value) {
  for (uint64_t old = sonde_load(halves); !sonde_exchange(halves, &old, value);) {
  }
}
