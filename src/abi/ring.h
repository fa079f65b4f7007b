// The ring that carries one thread's records to the recorder. Freestanding.
//
// A signal handler may run traced code between any two instructions of a probe, and may never come
// back. So a record is not reserved and then filled, which would leave holes: it is *claimed* by
// one compare-and-swap that stores all that matters. The time follows in a plain store. If that
// store is late or never happens, the slot keeps an older time, which the recorder can tell.
//
// A free slot holds the position that it waits for, in bytes since the ring began. The recorder
// writes the next lap's position as it consumes a slot. So the one compare-and-swap also fails when
// the ring is full, or when a handler has moved the thread on, and a probe needs no other check.
//
// For speed that instruction takes no lock. Then, when it fails, x86 stores the old value again,
// and may so bring back a record that the recorder has just freed. Each claim therefore says
// whether its lap is odd, and one from the wrong lap counts as a free slot.
#pragma once

#include <stdint.h>

namespace sonde::abi {

enum class Kind : uint8_t {
  kFree = 0,
  kEnter = 1,  // Index: the site. Payload: the low bits of the return address's own address.
  kExit = 2,   // The same.
  // Defines the site in its index, before any thread can use it. Payload: 32 bits, then a SitePart.
  kSite = 3,
  // An entry and an exit for which the clock was not read; see agent/sampling.h.
  kBareEnter = 5,
  kBareExit = 6,
  kUnpause = 7,     // The thread is back from the requests that it made.
  kFork = 8,        // It is about to make a process. Index: a token. Payload: the clone flags.
  kForkOver = 9,    // That failed, or the child has left this address space. Index: the token.
  kPathBytes = 10,  // The next kPathBytesPerRecord bytes of a path, from the index upwards.
  // The path was given to the call that has just returned. Index: its length. Payload: a Text.
  kText = 11,
  kMapped = 12,  // The agent took memory. Payload: the address, and index: the size, in kUnits.
  kGone = 13,    // The thread ends.
  // Payload: the ticks that kCalibrationEvents entries and exits add. Index: a Probes.
  kProbeCost = 14,
  kSyscall = 15,  // See abi/syscalls.h.
};

// One that is 0 is left out, except the last.
enum class SitePart : uint8_t {
  kResumeLow,
  kResumeHigh,
  kReturnLow,  // For a tail call, instead, the number of the site whose stub it returns to.
  kReturnHigh,
  kClaimLow,  // Where the agent keeps the claim of its entries; only if calls may be sampled.
  kClaimHigh,
  kFlags,  // SiteFlags.
};

enum class Probes : uint8_t {
  kCalls,
  kSyscalls,
  kBareCalls,
  kMarkedCalls,  // Bare ones too, but such as can tell when the kernel has run.
};

enum class Text : uint8_t { kOpenedPath, kThreadName };

enum SiteFlags : uint8_t {
  kTail = 1,       // Reached by a jump: the return address is already a stub.
  kUntimed = 2,    // The return is not redirected; after a tail call, no longer.
  kSignal = 4,     // It returns to the kernel: a signal handler.
  kNotCalled = 8,  // No call made this return address: the first function of a fiber.
};

inline constexpr unsigned kKindBits = 4;
inline constexpr uint64_t kBare = 4;  // What the kind of a bare entry or exit has more.
inline constexpr uint64_t kOddLap = 1U << kKindBits;
inline constexpr unsigned kIndexShift = kKindBits + 1;
inline constexpr unsigned kIndexBits = 22;
inline constexpr unsigned kPayloadShift = kIndexShift + kIndexBits;
inline constexpr uint32_t kMostSites = 1U << kIndexBits;
inline constexpr unsigned kPathBytesPerRecord = 7;
inline constexpr uint32_t kLongestPath = 4096;
inline constexpr uint32_t kCalibrationEvents = 256;
// A thread whose records lie this many probes' costs apart is *leisurely*: the clock costs it
// nothing.
inline constexpr uint32_t kLeisurelyPace = 50;
inline constexpr uint64_t kUnit = 4096;

constexpr uint64_t make_claim(Kind kind, uint32_t index, uint64_t payload = 0) {
  return payload << kPayloadShift | uint64_t{index % kMostSites} << kIndexShift |
         static_cast<uint64_t>(kind);
}
// What a claim is combined with, by exclusive or, at that position of a ring of `size` bytes.
constexpr uint64_t lap_mark(uint64_t position, uint64_t size) {
  return (position & size) != 0 ? kOddLap : 0;
}
// These take a claim without its lap mark. One from the wrong lap is of no kind that has a name.
constexpr Kind kind_of(uint64_t claim) { return static_cast<Kind>(claim % (1U << kIndexShift)); }
constexpr bool is_written(uint64_t claim) { return claim % kOddLap != 0 && (claim & kOddLap) == 0; }
constexpr bool is_bare(uint64_t claim) {
  return kind_of(claim) == Kind::kBareEnter || kind_of(claim) == Kind::kBareExit;
}
constexpr uint32_t index_of(uint64_t claim) { return (claim >> kIndexShift) % kMostSites; }
constexpr uint64_t payload_of(uint64_t claim) { return claim >> kPayloadShift; }

constexpr uint64_t site_claim(uint32_t site, SitePart part, uint32_t value) {
  return make_claim(Kind::kSite, site, uint64_t{static_cast<uint8_t>(part)} << 32 | value);
}

struct alignas(8) Record {
  uint64_t claim;
  uint64_t time;
};
static_assert(sizeof(Record) == 1U << kKindBits, "a position must read as Kind::kFree");

// Followed by the records, a power of two of them.
struct alignas(64) RingHead {
  uint64_t consumed;  // The recorder has freed all before this position.
};

}  // namespace sonde::abi
