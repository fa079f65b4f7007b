// What the compiler calls for atomic operations before ARMv7. The kernel has helpers for them at
// fixed addresses, which are right for whichever CPU it runs on.

#include <stdint.h>

namespace {

// Each returns 0 if it has stored.
int swap32(uint32_t old, uint32_t value, volatile void* place) {
  return reinterpret_cast<int (*)(uint32_t, uint32_t, volatile void*)>(0xffff0fc0)(old, value,
                                                                                   place);
}

int swap64(uint64_t old, uint64_t value, const volatile void* place) {
  using Helper = int (*)(const uint64_t*, const uint64_t*, const volatile void*);
  return reinterpret_cast<Helper>(0xffff0f60)(&old, &value, place);
}

void barrier() { reinterpret_cast<void (*)()>(0xffff0fa0)(); }

template <typename Change>
uint32_t update(volatile uint32_t* place, Change change) {
  for (;;) {
    const uint32_t old = *place;
    if (swap32(old, change(old), place) == 0) return old;
  }
}

}  // namespace

// The names are the compiler's, which will not have them declared.
#define NAMED(name) asm(#name) __attribute__((visibility("hidden")))
void synchronize() NAMED(__sync_synchronize);
uint32_t compare_and_swap(volatile uint32_t* place, uint32_t old, uint32_t value)
    NAMED(__sync_val_compare_and_swap_4);
uint32_t fetch_and_add(volatile uint32_t* place, uint32_t value) NAMED(__sync_fetch_and_add_4);
uint32_t fetch_and_sub(volatile uint32_t* place, uint32_t value) NAMED(__sync_fetch_and_sub_4);
uint32_t fetch_and_or(volatile uint32_t* place, uint32_t value) NAMED(__sync_fetch_and_or_4);
uint64_t load64(const volatile uint32_t* halves, int order) NAMED(__atomic_load_8);
void store64(volatile uint64_t* place, uint64_t value, int order) NAMED(__atomic_store_8);
bool compare_exchange64(volatile uint64_t* place, const uint64_t* old, uint64_t value)
    NAMED(__atomic_compare_exchange_8);

void synchronize() { barrier(); }

uint32_t compare_and_swap(volatile uint32_t* place, uint32_t old, uint32_t value) {
  return update(place, [=](uint32_t found) { return found == old ? value : found; });
}

uint32_t fetch_and_add(volatile uint32_t* place, uint32_t value) {
  return update(place, [=](uint32_t found) { return found + value; });
}

uint32_t fetch_and_sub(volatile uint32_t* place, uint32_t value) {
  return fetch_and_add(place, 0 - value);
}

uint32_t fetch_and_or(volatile uint32_t* place, uint32_t value) {
  return update(place, [=](uint32_t found) { return found | value; });
}

// The halves belong together if the high one has not changed meanwhile.
uint64_t load64(const volatile uint32_t* halves, int /*order*/) {
  for (;;) {
    const uint32_t high = halves[1];
    barrier();
    const uint32_t low = halves[0];
    barrier();
    if (halves[1] == high) return uint64_t{high} << 32 | low;
  }
}

void store64(volatile uint64_t* place, uint64_t value, int /*order*/) {
  while (swap64(*place, value, place) != 0) continue;
}

// The agent never reads the value that a failure would leave in `old`.
bool compare_exchange64(volatile uint64_t* place, const uint64_t* old, uint64_t value) {
  return swap64(*old, value, place) == 0;
}
