// The little of a C library that the agent needs.
//
// Rules for all code in this folder, which runs inside someone else's program:
//  - No library, heap, TLS, exception, floating point or vector register, and little stack.
//  - A signal handler may enter it at any instruction, and may never come back. Code that cannot
//    bear that runs inside a Pause, and only such code takes a Lock.
//  - Another thread may fork at any instruction, so a change is published by its last store.
//  - It never ends or fails its host. What it cannot do, it reports and leaves.
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "abi/image.h"
#include "abi/ring.h"
#include "cpu.h"

#pragma GCC visibility push(hidden)
namespace sonde::agent {

extern "C" const abi::ImageHead sonde_image;

template <typename T>
T* at(uintptr_t address) {
  return reinterpret_cast<T*>(address);  // NOLINT(performance-no-int-to-ptr)
}

inline uintptr_t address_of(const volatile void* pointer) {
  return reinterpret_cast<uintptr_t>(pointer);
}

template <typename T>
T load(const T& place) {
  return __atomic_load_n(&place, __ATOMIC_ACQUIRE);
}

template <typename T, typename Value>
void store(T& place, Value value) {
  __atomic_store_n(&place, static_cast<T>(value), __ATOMIC_RELEASE);
}

template <typename T, typename Expected, typename Value>
bool replace(T& place, Expected expected, Value value) {
  T old = static_cast<T>(expected);
  return __atomic_compare_exchange_n(&place, &old, static_cast<T>(value), false, __ATOMIC_ACQ_REL,
                                     __ATOMIC_ACQUIRE);
}

inline bool failed(uintptr_t result) { return result > ~uintptr_t{4095}; }

inline uintptr_t page_below(uintptr_t address) {
  return address & ~uintptr_t{sonde_image.page_size - 1};
}
inline uintptr_t page_above(uintptr_t address) {
  return page_below(address + sonde_image.page_size - 1);
}

uint64_t read_kernel_clock();
inline uint64_t read_clock() {
  return sonde_image.uses_kernel_clock != 0 ? read_kernel_clock() : read_counter();
}

// Each returns an address, or 0. Memory is zeroed and resident, so that using it takes no fault.
uintptr_t map_data(size_t size);
uintptr_t map_code(uintptr_t wanted, size_t size);
uintptr_t attach_segment(uintptr_t segment, uint32_t cookie);

bool cover_with_data(uintptr_t address, size_t size);
void make_resident(uintptr_t address, size_t size);

// From now on, what the agent maps does not count against the program's limit on locked memory.
void keep_memory_unlocked();

// Whether it is on the stack, where C libraries keep the structures that they pass.
inline bool is_just_above(const void* frame, uintptr_t word) {
  return word - address_of(frame) < abi::kUnit / 2;
}

bool is_readable(uintptr_t word);

// Whether this process is in a PID namespace that its parent is not in.
inline bool parent_is_hidden() { return system_call(__NR_getppid) == 0; }

// Gives up after a while, in case whoever should wake it has died. The while grows with `patience`,
// or thousands of waiters would take the CPU from the one that they wait for.
void wait_on(const uint32_t& futex, uint32_t value, uint32_t patience);
void wake(const uint32_t& futex);

// For code that a signal after each instruction would keep from ever ending, or that blocks
// signals.
class Unstepped {
 public:
  Unstepped() {
    if (was_stepping_) toggle_stepping();
  }
  ~Unstepped() {
    if (was_stepping_) toggle_stepping();
  }
  Unstepped(const Unstepped&) = delete;
  Unstepped& operator=(const Unstepped&) = delete;

 private:
  bool was_stepping_ = is_stepping();
};

class Lock {
 public:
  explicit Lock(uint32_t& word);
  ~Lock();
  Lock(const Lock&) = delete;
  Lock& operator=(const Lock&) = delete;

  // In a forked child, where the holders are gone.
  static void break_all();

 private:
  uint32_t& word_;
};

}  // namespace sonde::agent
#pragma GCC visibility pop
