// How the agent asks the recorder for what it cannot do alone. Freestanding.
//
// All shared memory is System V's, because that takes no descriptor and no file system, and so
// survives a daemon that closes everything and changes its root. Each address space has a mailbox.
// A thread takes a desk in it, writes a request, rings the doorbell and sleeps. The answer is a
// list of orders; the recorder may ask to see their results, and answer again. Policy thus stays in
// the recorder, and the agent small. The recorder trusts nothing that it reads here.
#pragma once

#include <stdint.h>

#include "abi/image.h"
#include "abi/syscalls.h"

namespace sonde::abi {

// Opens every segment but the agent's image. After a change of IPC namespace, an id may name a
// stranger's segment.
struct alignas(64) SegmentHead {
  uint32_t cookie;
};

struct Doorbell {
  uint32_t rings;  // A futex.
};

enum class Ask : uint32_t {
  kStart,  // The image's address, the mailbox's.
  kRing,   // The token of the fork that made this thread, or 0; whether it left its PID namespace.
  kRingFull,  //
  kForked,    // A new address space needs a mailbox. As for kRing, then the number of sites so far.
  kMapped,    // Code was mapped. Address, size, descriptor, file offset, the caller's address.
  kExec,      // The folder's descriptor, the path's address.
  kExecFailed,   //
  kCopy,         // Into memory that this process cannot write. From, to, size.
  kLockAll,      // mlockall() failed for its size. The limit.
  kFilter,       // A seccomp filter is about to be installed. The address of its sock_fprog.
  kCodeDropped,  // Pages of a module went back to what its file holds. An address in it.
  kUnprobed,     // System calls may soon be made that no probe sees. An Unprobed.
  kResults,      // Of the orders.
};

enum class Unprobed : uint32_t { kOwnCode, kSignalReturns, kWithoutClock };

enum RegionFlags : uint32_t {
  kModule = 1,        // The program's code.
  kRedirectable = 2,  // A redirected call may return into it.
  kHasUnwinder = 4,
  kTracerCode = 8,
  kShared = 16,  // With the recorder. A forked child must lose it.
  kTracesCallsOut = 32,
  kCancellable = 64,  // In place of an unwind index it has Plan::cancellable.
  // The rest are for whoever ends the recording.
  kPatched = 128,
  kDetachable = 256,  // As Plan::is_detachable.
  kHook = 512,        // One of Plan::hooks. With kPatched: the program may have written there.
  kStubs = 1024,      // Their sites follow, in as many bytes.
};

struct Order {
  enum class Kind : uint32_t {
    kMapCode,       // Address wanted, size. Result: the address, or 0.
    kAttach,        // Segment, cookie, size. Result: the address, or 0.
    kUseMailbox,    // Address. From the next request on.
    kUseRing,       // The RingHead's address, the size of the records, the position.
    kAddRegion,     // Begin, end, RegionFlags, the address of its .eh_frame_hdr.
    kForgetSites,   // Begin, end: other code is there now.
    kReserveSites,  // How many to have at least, once the request is over.
    kPlaceStubs,    // Begin, end: the free addresses that all stubs must be within.
    kLock,          // Begin, end.
    kGuardCode,     // Begin, end: about to be patched. If the recorder dies first, that is undone.
    kKeepQuiet,     // The agent's system calls would be fatal from now on. If so is its clock.
  };
  Kind kind;
  alignas(8) uint64_t values[4];  // The result replaces the first.
};

inline constexpr uint32_t kOrdersPerAnswer = 10;

struct alignas(512) Desk {
  enum State : uint32_t { kAsked, kAnswered };
  uint32_t state;  // A futex.
  Ask ask;
  int32_t tid;       // Of the thread that has taken it, in its own PID namespace; 0 if it is free.
  uint32_t granted;  // The answer: whether the request was met.
  uint64_t since;    // When the thread left the program's work.
  uint64_t values[5];
  uint32_t order_count;
  uint32_t wants_results;
  Order orders[kOrdersPerAnswer];
};

// What the agent had to give up, for when it cannot ask.
enum Trouble : uint32_t {
  kNoRing = 1,
  kNoSites = 2,
  kQuiet = 4,    // It missed a thread, a child, a library or an exec for having to keep quiet.
  kNoClock = 8,  // A thread forbade itself to read the counter.
  kShadowStackDenied = 16,
};

// A ring that a new thread may take without asking. It clears the bit in Mailbox::offered, signs
// here, and sets the bit in Mailbox::taken before it writes its first record.
struct alignas(8) SpareRing {
  uint64_t head;  // These three as for Order::Kind::kUseRing.
  uint64_t size;
  uint64_t position;
  uint64_t since;  // These two as in a Desk.
  int32_t tid;
};

inline constexpr uint32_t kSpareRings = 32;
inline constexpr uint32_t kDesks = 128;

struct Mailbox {
  SegmentHead head;
  uint32_t asked[kDesks / 32];  // A bit for each desk that waits.
  uint32_t troubles;
  uint32_t is_crowded;  // A thread found no free desk. Some may belong to killed vfork children.
  uint32_t dropped;     // Entries and exits that could not be recorded.
  uint32_t offered;     // A bit for each spare ring.
  uint32_t taken;
  SpareRing spares[kSpareRings];
  uint32_t sample_size;  // In records; 0 if every call is timed. See agent/sampling.h.
  SyscallBoard syscalls;
  Desk desks[kDesks];
};

}  // namespace sonde::abi
