// How the probes of system calls tell the recorder of them. Freestanding.
//
// A call is an entry and an exit in the thread's ring, each with the stack pointer, by which they
// pair up. What does not fit into those two goes before them, as values. The agent does not know
// what any argument means: the recorder leaves it a rule for each number in the mailbox.
#pragma once

#include <stdint.h>

#include "abi/ring.h"

namespace sonde::abi {

// The low bits of the index of a Kind::kSyscall. The rest of the index is its *field*.
enum class SyscallPart : uint32_t {
  kEnter,   // Field: the number. Payload: the stack pointer.
  kExit,    // Field: the result plus kResultBias. Payload: the stack pointer.
  kSignal,  // Field: a SignalStep. Payload: a stack address that is the same for both steps.
  kValue,   // Instead of a field and a payload, a slot and a signed number.
};

enum class SignalStep : uint32_t {
  kBegin,
  kReturn,       // By rt_sigreturn.
  kPlainReturn,  // Of a handler without SA_SIGINFO, for which some CPUs have sigreturn.
};

inline constexpr unsigned kPartBits = 2;
inline constexpr uint32_t kWideField = (kMostSites >> kPartBits) - 1;  // See kFieldSlot.
inline constexpr uint32_t kResultBias = 4096;

// The first slots are the arguments.
inline constexpr unsigned kToldArguments = 5;
inline constexpr unsigned kFieldSlot =
    5;                                   // The number or the result, if it does not fit its field.
inline constexpr unsigned kTopSlot = 6;  // The upper half of the next value, if that needs it.
inline constexpr unsigned kSlotBits = 3;
inline constexpr unsigned kValueShift = kIndexShift + kPartBits + kSlotBits;

constexpr uint64_t syscall_claim(SyscallPart part, uint32_t field, uint64_t payload) {
  return make_claim(Kind::kSyscall, field << kPartBits | static_cast<uint32_t>(part), payload);
}
constexpr uint64_t value_claim(unsigned slot, uint64_t value) {
  return value << kValueShift | syscall_claim(SyscallPart::kValue, slot, 0);
}
constexpr SyscallPart part_of(uint64_t claim) {
  return static_cast<SyscallPart>(index_of(claim) % (1U << kPartBits));
}
constexpr uint32_t field_of(uint64_t claim) { return index_of(claim) >> kPartBits; }
constexpr unsigned slot_of(uint64_t claim) { return field_of(claim) % (1U << kSlotBits); }
constexpr uint64_t value_of(uint64_t claim) {
  return static_cast<uint64_t>(static_cast<int64_t>(claim) >> kValueShift);
}

struct SyscallRule {
  enum Closes : uint8_t { kNothing, kFirstArgument, kSecondArgument, kAnything };
  uint8_t arguments : kToldArguments;  // A bit for each that the recorder wants.
  Closes closes : 2;
};

inline constexpr uint32_t kRuledSyscalls = 512;
inline constexpr uint32_t kCloseCounters = 64;

struct alignas(64) SyscallBoard {
  enum Mode : uint32_t {
    kRecord = 1,
    // An unwinder could not pass the agent's frames, so a handler that may unwind stays unwrapped.
    kSpareUnwinders = 2,
  };
  uint32_t mode;
  SyscallRule rules[kRuledSyscalls];
  // Counted before a call that may close a descriptor. If the recorder has seen as many, then /proc
  // still shows the file that the descriptor had at the point that the recorder has reached.
  alignas(64) uint32_t closes[kCloseCounters + 1];
};

// Which of SyscallBoard::closes counts a call whose rule says that it closes something.
constexpr uint32_t close_counter(SyscallRule rule, uint32_t first, uint32_t second) {
  if (rule.closes == SyscallRule::kAnything) return kCloseCounters;
  return (rule.closes == SyscallRule::kFirstArgument ? first : second) % kCloseCounters;
}

}  // namespace sonde::abi
