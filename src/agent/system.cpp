#include "agent/system.h"

#include <asm-generic/errno-base.h>
#include <linux/futex.h>
#include <linux/mman.h>
#include <linux/time.h>

#include "abi/mailbox.h"
#include "abi/ring.h"
#include "agent/requests.h"

namespace sonde::agent {
namespace {

struct Timespec {
  long seconds;
  long nanoseconds;
};

bool unlock_new_memory;
uint32_t lock_waiters;     // For any lock. Too many only cost a needless wake-up.
uint32_t fork_generation;  // A lock is held only if it carries 1 + this.

uintptr_t settle(uintptr_t result, size_t size) {
  if (failed(result)) return 0;
  if (unlock_new_memory) system_call(__NR_munlock, result, size);
  return result;
}

uintptr_t map(uintptr_t address, size_t size, uintptr_t protection, uintptr_t flags) {
  flags |= MAP_PRIVATE | MAP_ANONYMOUS;
  return settle(system_call(kMmap, address, size, protection, flags, ~uintptr_t{0}), size);
}

}  // namespace

uint64_t read_kernel_clock() {
  Timespec time{};
  system_call(__NR_clock_gettime, CLOCK_MONOTONIC_RAW, address_of(&time));
  return uint64_t{static_cast<uint32_t>(time.seconds)} * 1'000'000'000 +
         static_cast<uint32_t>(time.nanoseconds);
}

uintptr_t map_data(size_t size) { return map(0, size, PROT_READ | PROT_WRITE, MAP_POPULATE); }

uintptr_t map_code(uintptr_t wanted, size_t size) {
  const uintptr_t address = map(wanted, size, PROT_READ | PROT_EXEC, 0);
  if (address == 0 || wanted == 0 || address == wanted) return address;
  system_call(__NR_munmap, address, size);
  return 0;
}

uintptr_t attach_segment(uintptr_t segment, uint32_t cookie) {
  const uintptr_t address = attach_shared(segment);
  if (failed(address)) return 0;
  if (at<abi::SegmentHead>(address)->cookie == cookie) return address;
  detach_shared(address);
  return 0;
}

bool cover_with_data(uintptr_t address, size_t size) {
  // Not through map(): this also makes the agent's own data.
  return !failed(system_call(kMmap, address, size, PROT_READ | PROT_WRITE,
                             MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, ~uintptr_t{0}));
}

void make_resident(uintptr_t address, size_t size) {
  for (size_t offset = 0; offset < size; offset += abi::kUnit) load(*at<uint8_t>(address + offset));
  settle(address, size);
}

bool is_readable(uintptr_t word) {
  if (is_just_above(&word, word)) return true;
  if (keeps_quiet()) return word >= abi::kUnit && !failed(word);
  // The kernel reads the mask before it refuses the operation.
  return word != 0 &&
         system_call(__NR_rt_sigprocmask, ~uintptr_t{0}, word, 0, sizeof(uint64_t)) != -EFAULT;
}

void keep_memory_unlocked() { unlock_new_memory = true; }

void wait_on(const uint32_t& futex, uint32_t value, uint32_t patience) {
  constexpr uint32_t kStepsPerSecond = 16;
  constexpr uint32_t kMostSteps = 30 * kStepsPerSecond;
  const uint32_t steps = patience < kMostSteps ? patience + 1 : kMostSteps;
  const Timespec timeout{
      static_cast<long>(steps / kStepsPerSecond),
      static_cast<long>(steps % kStepsPerSecond * (1'000'000'000 / kStepsPerSecond))};
  system_call(__NR_futex, address_of(&futex), FUTEX_WAIT, value, address_of(&timeout));
}

void wake(const uint32_t& futex) { system_call(__NR_futex, address_of(&futex), FUTEX_WAKE, 1); }

// It sleeps rather than spins, since the holder may have a lower real-time priority.
Lock::Lock(uint32_t& word) : word_(word) {
  const uint32_t held = fork_generation + 1;
  for (;;) {
    const uint32_t found = load(word);
    if (found != held && replace(word, found, held)) return;
    wait_on(word, held, __atomic_fetch_add(&lock_waiters, 1, __ATOMIC_SEQ_CST));
    __atomic_fetch_sub(&lock_waiters, 1, __ATOMIC_RELAXED);
  }
}

Lock::~Lock() {
  __atomic_store_n(&word_, 0,
                   __ATOMIC_SEQ_CST);  // Either a waiter sees this, or we see the waiter.
  if (__atomic_load_n(&lock_waiters, __ATOMIC_SEQ_CST) != 0) wake(word_);
}

void Lock::break_all() { ++fork_generation; }

}  // namespace sonde::agent
