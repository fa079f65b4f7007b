// Each thread's state, found by hashing the thread pointer, since the agent has no TLS.
//
// That pointer is not always a thread's own. Cached stacks reuse it, so its entry is dropped when a
// thread ends and again before one starts. A child of fork or vfork inherits it, so around those
// calls the entry is hidden from the fast path, and the slow path asks the kernel who is running.
#pragma once

#include <stdint.h>

#include "abi/ring.h"
#include "agent/system.h"

#pragma GCC visibility push(hidden)
namespace sonde::agent {

// The system call in progress, for the probe after it.
struct PendingSyscall {
  uintptr_t number;
  uintptr_t stack;
  uintptr_t argument;  // The first.
};

struct alignas(64) Thread {
  uint64_t cursor;  // The next position, or an earlier one.
  uintptr_t key;    // The thread pointer, with kHidden if the fast path must miss it; 0 if free.
  Thread* next;     // In its bucket, for good.
  uintptr_t mask;
  uintptr_t records;
  uintptr_t lap;  // The size of the records.
  // The low bits of two positions; see sampling.h.
  uint32_t sample_begin;
  uint32_t sample_end;
  abi::RingHead* ring;  // Null if the thread is not recorded.
  int32_t tid;
  bool guest;       // It runs on another thread's pointer.
  bool has_guests;  // For good.
  bool forking;
  uint32_t fork_token;
  uint64_t fork_flags;
  PendingSyscall syscall;
  // Where it was when its pace was last looked at. Its system calls since are added to the time.
  uint64_t looked_time;
  uint32_t looked_position;
  uintptr_t new_stack_end;  // Of the last that it mapped for another thread.
};

// Registers the thread if it is new. Null if that cannot be done.
Thread* current_thread();

// Makes no system call, and so may return the thread that this one shares its pointer with.
Thread* known_thread();

// Waits if the ring is full. Returns false if the record could not be kept.
bool append(Thread* thread, uint64_t claim);

void use_ring(Thread& thread, uintptr_t head, uintptr_t size, uint64_t position);

// The first thread of a new image.
Thread* add_first_thread();

void before_fork(uint64_t flags);
void after_fork(uintptr_t result);
void before_thread_exit();
void forget_thread_pointer(uintptr_t pointer);
void stop_recording(Thread& thread);
// At the end of a recording, while no other thread runs.
void forget_threads();
void stop_all_recording();

}  // namespace sonde::agent
#pragma GCC visibility pop
