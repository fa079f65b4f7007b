// The agent's side of abi/syscalls.h. This runs twice for every system call.
#pragma once

#include "abi/syscalls.h"
#include "agent/requests.h"
#include "agent/threads.h"

#pragma GCC visibility push(hidden)
namespace sonde::agent {

// Null unless system calls are being recorded.
inline abi::SyscallBoard* syscall_board() {
  abi::Mailbox* box = load(mailbox);
  const bool records =
      box != nullptr && (load(box->syscalls.mode) & abi::SyscallBoard::kRecord) != 0;
  return records ? &box->syscalls : nullptr;
}

// Only a signal handler can compete for the slot, so a CPU may offer a quicker overload.
template <typename Word>
bool claim_slot(Word& slot, Word expected, Word claim) {
  __builtin_prefetch(&slot + 64, 1);
  return replace(slot, expected, claim);
}

// Appends records that share one reading of the clock. If a signal handler comes between, or the
// ring is full, the rest take the slow way.
class Burst {
 public:
  explicit Burst(Thread& thread)
      : thread_(&thread),
        position_(load(thread.cursor)),
        time_(read_clock()),
        mask_(load(thread.mask)),  // Before the records: a ring only ever grows.
        records_(load(thread.records)) {}

  [[nodiscard]] uint64_t time() const { return time_; }  // Before the first record.

  [[gnu::always_inline]] void put(uint64_t claim) {
    abi::Record& record = *at<abi::Record>(records_ + (position_ & mask_));
    if (time_ != 0 &&
        claim_slot(record.claim, position_, claim | abi::lap_mark(position_, mask_ + 1))) {
      store(record.time, time_);
      position_ += sizeof record;
      store(thread_->cursor, position_);
    } else {
      time_ = 0;
      append(thread_, claim);
    }
  }

  [[gnu::always_inline]] void put_value(unsigned slot, uint64_t value) {
    const uint64_t claim = abi::value_claim(slot, value);
    if (abi::value_of(claim) != value) put(abi::value_claim(abi::kTopSlot, value >> 32));
    put(claim);
  }

 private:
  Thread* thread_;
  uint64_t position_;
  uint64_t time_;
  uintptr_t mask_;
  uintptr_t records_;
};

inline bool is_recorded(const Thread* thread) {
  return thread != nullptr && load(thread->ring) != nullptr;
}

[[gnu::always_inline]] inline void record_entry(abi::SyscallBoard& board, Thread* thread,
                                                uint32_t number, const uintptr_t* arguments,
                                                uintptr_t stack) {
  const abi::SyscallRule rule =
      number < abi::kRuledSyscalls ? board.rules[number] : abi::SyscallRule{};
  if (rule.closes != abi::SyscallRule::kNothing) {
    const uint32_t counter = abi::close_counter(rule, static_cast<uint32_t>(arguments[0]),
                                                static_cast<uint32_t>(arguments[1]));
    // The recorder reads /proc, and then this.
    __atomic_fetch_add(&board.closes[counter], 1, __ATOMIC_SEQ_CST);
  }
  if (!is_recorded(thread)) return;
  Burst burst(*thread);
  thread->looked_time -= burst.time();
  for (unsigned slot = 0, wanted = rule.arguments; wanted != 0; ++slot, wanted >>= 1) {
    if ((wanted & 1) != 0) burst.put_value(slot, arguments[slot]);
  }
  if (number >= abi::kWideField) {
    burst.put_value(abi::kFieldSlot, number);
    number = abi::kWideField;
  }
  burst.put(abi::syscall_claim(abi::SyscallPart::kEnter, number, stack));
}

[[gnu::always_inline]] inline void record_exit(Thread* thread, uintptr_t result, uintptr_t stack) {
  if (!is_recorded(thread)) return;
  Burst burst(*thread);
  thread->looked_time += burst.time();
  uintptr_t field = result + abi::kResultBias;
  if (field >= abi::kWideField) {
    burst.put_value(abi::kFieldSlot, result);
    field = abi::kWideField;
  }
  burst.put(abi::syscall_claim(abi::SyscallPart::kExit, static_cast<uint32_t>(field), stack));
}

}  // namespace sonde::agent
#pragma GCC visibility pop
