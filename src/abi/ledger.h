// What one recorder leaves in a process for the next, and how it has the agent of a running process
// do something without a mailbox. Freestanding.
//
// An agent stays for good: a jmp_buf may hold one of its stubs. So does all that it has made, and
// the next recorder uses that again. Recorders read and write the ledger through /proc.
#pragma once

#include <stdint.h>

namespace sonde::abi {

// In the agent's data.
struct Ledger {
  // What to do if the recorder dies while it holds the threads. Half of a plan would crash.
  enum class Rescue : uint32_t {
    kNothing,
    kDropPatches,  // The regions with kPatched get their file's pages back.
    kSpareHooks,   // The same, but for the pages of the regions with kHook.
  };
  enum class Errand : uint32_t {
    kJoin,   // Starts to record.
    kLeave,  // Forgets the recording. No thread is in the middle of a probe, unless `is_in_use`.
  };

  // These are the agent's.
  uint64_t regions;  // The address of the first RegionBlock.
  uint32_t stub_size;
  uint32_t is_connected;  // From its start, or a kJoin, until a kLeave.
  uint32_t has_unwound;   // An unwinder has passed a hook.
  uint32_t has_failed;    // At the last rescue, some code kept its patches.

  uint32_t told_unprobed;  // A bit for each Unprobed. Children inherit what the recorder did.
  uint32_t unused;

  // These are the recorder's.
  uint32_t has_fibers;
  Rescue rescue;
  Errand errand;
  uint32_t mailbox_segment;
  uint32_t cookie;
  uint32_t is_in_use;
  uint64_t caught_signals;  // A bit for each that has a handler, from signal 1.
};

// What the agent knows of one range of addresses.
template <typename Word>
struct RegionOf {
  Word begin;
  Word end;
  Word unwind_index;
  uint32_t flags;  // RegionFlags; 0 while the entry is not in use.
};

// Blocks are never freed, so readers need no lock.
template <typename Word>
struct RegionBlockOf {
  static constexpr uint32_t kCapacity = 127;
  Word next;
  uint32_t used;
  RegionOf<Word> regions[kCapacity];
};

}  // namespace sonde::abi
