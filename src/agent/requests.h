// The agent's side of abi/mailbox.h.
#pragma once

#include <stdint.h>

#include "abi/mailbox.h"
#include "agent/system.h"

#pragma GCC visibility push(hidden)
namespace sonde::agent {

struct Thread;

// Returns the mailbox's address, or 0.
uintptr_t connect(uintptr_t segment, uint32_t cookie);

extern abi::Mailbox* mailbox;  // Null once this process has lost its own.

// Whether anyone is there to read the rings.
bool recorder_listens();

// Whether a Pause may begin: also, the agent's system calls are safe to make. If it has to keep
// quiet, this reports that something is being missed.
bool may_pause();

bool keeps_quiet();

void report(abi::Trouble trouble);
void count_dropped();

// A stretch of the thread's time that is the tracer's. Signals wait until it is over.
class Pause {
 public:
  explicit Pause(Thread* thread);
  ~Pause();
  Pause(const Pause&) = delete;
  Pause& operator=(const Pause&) = delete;

  // For a pause that began before the thread was known.
  void set_thread(Thread* thread) { thread_ = thread; }

  // Makes a request and carries out the answer. Returns whether it was met.
  template <typename... Values>
  bool ask(abi::Ask what, Values... values) {
    const uint64_t list[] = {static_cast<uint64_t>(values)...};
    return request(what, list, sizeof...(values));
  }
  bool ask(abi::Ask what) { return request(what, nullptr, 0); }

  // For a new thread. Returns false if none is offered.
  bool take_spare_ring();

  // For a forked child: gets a mailbox and a ring of its own, and loses its parent's.
  void leave_parent(uint32_t token);

  // Tells the recorder of memory whose faults are not the program's.
  void announce(uintptr_t address, uint64_t size);

 private:
  bool request(abi::Ask what, const uint64_t* values, size_t count);
  void carry_out(abi::Order& order);

  Unstepped unstepped_;
  Thread* thread_;
  uint64_t since_;
  uint64_t signal_mask_ = 0;
  uintptr_t guarded_begin_ = 0;
  uintptr_t guarded_end_ = 0;
  bool asked_ = false;
  uint32_t sites_wanted_ = 0;
};

// For a forked child that cannot make a system call.
void disconnect();
// At the end of a recording. `is_in_use`: a thread may still be about to ring the doorbell.
void hang_up(bool is_in_use);

}  // namespace sonde::agent
#pragma GCC visibility pop
