#include "agent/threads.h"

#include <linux/sched.h>

#include "agent/requests.h"
#include "agent/sampling.h"

#pragma GCC visibility push(hidden)
extern "C" {
sonde::agent::Thread* sonde_threads[1U << THREAD_BUCKET_BITS];
}
#pragma GCC visibility pop

namespace sonde::agent {
namespace {

static_assert(offsetof(Thread, key) == THREAD_KEY && offsetof(Thread, cursor) == THREAD_CURSOR &&
              offsetof(Thread, mask) == THREAD_MASK &&
              offsetof(Thread, records) == THREAD_RECORDS &&
              offsetof(Thread, next) == THREAD_NEXT && offsetof(Thread, lap) == THREAD_LAP &&
              offsetof(Thread, sample_begin) == THREAD_SAMPLE_BEGIN &&
              offsetof(Thread, sample_end) == THREAD_SAMPLE_END &&
              abi::kPayloadShift == PAYLOAD_SHIFT && abi::kOddLap == ODD_LAP && abi::kBare == BARE);

constexpr uintptr_t kHidden = 1;
constexpr uint32_t kFirstThreads = 32;
constexpr uint32_t kMoreThreads = 512;

Thread first_threads[kFirstThreads];
Thread* spare_threads;
uint32_t spare_count;
uint32_t threads_lock;
uint32_t last_token;

Thread*& bucket_of(uintptr_t pointer) {
  return sonde_threads[pointer * HASH_FACTOR >> (8 * WORD - THREAD_BUCKET_BITS)];
}

template <typename Match>
Thread* find(uintptr_t pointer, Match match) {
  for (Thread* thread = load(bucket_of(pointer)); thread != nullptr; thread = thread->next) {
    if ((load(thread->key) & ~kHidden) == pointer && match(*thread)) return thread;
  }
  return nullptr;
}

int32_t own_tid() { return static_cast<int32_t>(system_call(__NR_gettid)); }

void show_if_plain(Thread& thread) {
  const bool plain = thread.ring != nullptr && !thread.guest && !thread.has_guests &&
                     !thread.forking &&
                     (kProbesKnowKernelClock || sonde_image.uses_kernel_clock == 0);
  store(thread.key, plain ? thread.key & ~kHidden : thread.key | kHidden);
}

// Only inside a Pause. The entry is hidden until it has a ring.
Thread* add_thread(uintptr_t pointer, int32_t tid, bool guest) {
  const Lock lock(threads_lock);
  Thread*& bucket = bucket_of(pointer);
  Thread* thread = bucket;
  while (thread != nullptr && load(thread->key) != 0) thread = thread->next;
  if (thread == nullptr) {
    if (spare_count == 0) {
      spare_threads = at<Thread>(map_data(kMoreThreads * sizeof(Thread)));
      if (spare_threads == nullptr) return nullptr;
      spare_count = kMoreThreads;
    }
    thread = &spare_threads[--spare_count];
    thread->next = bucket;
    store(bucket, thread);  // For the loads in find() and probes.S.
  }
  thread->ring = nullptr;
  thread->tid = tid;
  thread->guest = guest;
  thread->has_guests = thread->forking = false;
  thread->syscall.stack = 0;
  store(thread->key, pointer | kHidden);
  return thread;
}

// In a forked child, only the thread that forked lives on.
Thread* become_child(Pause& pause, Thread& thread, int32_t tid) {
  Lock::break_all();
  for (Thread* other : sonde_threads) {
    for (; other != nullptr; other = other->next) {
      if (other != &thread && other->key != 0) other->key = 0;
    }
  }
  thread.ring = nullptr;
  thread.tid = tid;
  thread.guest = thread.has_guests = thread.forking = false;
  pause.set_thread(&thread);
  pause.leave_parent(thread.fork_token);
  return &thread;
}

[[gnu::noinline]] Thread* register_thread(uintptr_t pointer, int32_t tid) {
  Pause pause(nullptr);
  // A signal handler may have been quicker.
  if (Thread* known = find(pointer, [=](Thread& each) { return each.tid == tid; })) return known;
  if (Thread* parent = find(pointer, [](Thread& each) {
        return each.forking && (each.fork_flags & CLONE_VM) == 0;
      })) {
    return become_child(pause, *parent, tid);
  }
  const Thread* host = known_thread();
  Thread* thread = add_thread(pointer, tid, host != nullptr);
  pause.set_thread(thread);
  if (thread != nullptr && host == nullptr && pause.take_spare_ring()) return thread;
  const uint32_t token = host == nullptr ? 0 : host->fork_token;
  if (thread == nullptr || !pause.ask(abi::Ask::kRing, token, token != 0 && parent_is_hidden())) {
    report(abi::kNoRing);
  }
  return thread;
}

// Whether a slot holds a record of the lap before, which the recorder has freed already. One of the
// lap after would look the same, but then this position has been consumed.
bool is_revived(uint64_t found, uint64_t mark, uint64_t position, const abi::RingHead& ring) {
  return abi::is_written(found ^ mark ^ abi::kOddLap) && load(ring.consumed) <= position;
}

// The slow twin of `record` in probes.S. It also finds the head of the ring when the cursor is
// stale.
[[gnu::noinline]] bool append_if_room(Thread& thread, uint64_t claim) {
  const Unstepped unstepped;
  if (abi::is_bare(claim) && !may_spare_clock(thread)) claim ^= abi::kBare;
  uint64_t position = load(thread.cursor);
  while (const abi::RingHead* ring = load(thread.ring)) {
    const uint64_t consumed = load(ring->consumed);
    if (position < consumed) position = consumed;
    const uintptr_t mask = load(thread.mask);
    abi::Record& record = *at<abi::Record>(load(thread.records) + (position & mask));
    const uint64_t mark = abi::lap_mark(position, mask + 1);
    const uint64_t found = load(record.claim);
    if (ring != load(thread.ring)) continue;
    if (found != position && position - consumed > mask) return false;
    if (found != position && !is_revived(found, mark, position, *ring)) {
      position += sizeof record;
    } else if (const uint64_t time = abi::is_bare(claim) ? 0 : read_clock();
               replace(record.claim, found, claim | mark)) {
      store(record.time, time);
      store(thread.cursor, position + sizeof record);
      return true;
    }
  }
  return false;
}

// Returns false once there is no use in waiting.
[[gnu::noinline]] bool wait_for_room(Thread& thread) {
  if (!recorder_listens()) return false;
  if (keeps_quiet()) {
    relax();
    return true;
  }
  return Pause(&thread).ask(abi::Ask::kRingFull);
}

}  // namespace

Thread* known_thread() {
  return find(thread_pointer(), [](Thread& each) { return !each.guest; });
}

Thread* current_thread() {
  Thread* first = load(bucket_of(thread_pointer()));
  if (first != nullptr && load(first->key) == thread_pointer()) return first;
  Thread* owner = known_thread();
  if (owner != nullptr && (keeps_quiet() || !(owner->forking || owner->has_guests))) return owner;
  if (!may_pause()) return nullptr;
  const uintptr_t pointer = thread_pointer();
  const int32_t tid = own_tid();
  Thread* thread = find(pointer, [=](Thread& each) { return each.tid == tid; });
  return thread != nullptr ? thread : register_thread(pointer, tid);
}

Thread* add_first_thread() {
  if (spare_threads == nullptr) {
    spare_threads = first_threads;
    spare_count = kFirstThreads;
  }
  return add_thread(thread_pointer(), own_tid(), false);
}

// The program may be on a tiny stack, so the two frames of this lie side by side.
bool append(Thread* thread, uint64_t claim) {
  while (thread != nullptr && load(thread->ring) != nullptr) {
    if (append_if_room(*thread, claim)) return true;
    if (load(thread->ring) != nullptr && !wait_for_room(*thread)) stop_recording(*thread);
  }
  return false;
}

void use_ring(Thread& thread, uintptr_t head, uintptr_t size, uint64_t position) {
  make_resident(head, sizeof(abi::RingHead) + size);
  thread.ring = at<abi::RingHead>(head);
  thread.records = head + sizeof(abi::RingHead);
  thread.mask = size - 1;
  thread.lap = size;
  thread.cursor = position;
  thread.sample_begin = thread.sample_end = static_cast<uint32_t>(position);
  show_if_plain(thread);
}

void stop_recording(Thread& thread) {
  store(thread.ring, nullptr);
  show_if_plain(thread);
}

void stop_all_recording() {
  for (Thread* thread : sonde_threads) {
    for (; thread != nullptr; thread = thread->next) {
      const uintptr_t key = load(thread->key);
      if (key != 0) replace(thread->key, key, key | kHidden);
      store(thread->ring, nullptr);
    }
  }
}

void forget_threads() {
  for (Thread* thread : sonde_threads) {
    for (; thread != nullptr; thread = thread->next) {
      store(thread->ring, nullptr);
      store(thread->key, 0);
    }
  }
}

void before_fork(uint64_t flags) {
  Thread* thread = current_thread();
  if (thread == nullptr) return;
  thread->fork_token =
      __atomic_fetch_add(&last_token, 1, __ATOMIC_RELAXED) % (abi::kMostSites - 1) + 1;
  thread->fork_flags = flags;
  append(thread,
         abi::make_claim(abi::Kind::kFork, thread->fork_token, static_cast<uint32_t>(flags)));
  if ((flags & (CLONE_VM | CLONE_VFORK)) == CLONE_VM) thread->has_guests = true;
  thread->forking = true;
  show_if_plain(*thread);
}

void after_fork(uintptr_t result) {
  const Thread* owner = known_thread();
  if (owner == nullptr || !(owner->forking || owner->has_guests)) return;
  Thread* thread = current_thread();  // In a child, this registers it.
  if (thread == nullptr || !thread->forking) return;
  const bool shares_memory = (thread->fork_flags & CLONE_VM) != 0;
  if (result == 0 && !shares_memory &&
      may_pause()) {  // In its PID namespace, it has its parent's id.
    Pause pause(nullptr);
    become_child(pause, *thread, thread->tid);
    return;
  }
  if (result == 0) {
    // It has to keep quiet, and so still takes itself for its parent.
    report(abi::kQuiet);
    if (shares_memory) return;
    stop_recording(*thread);
    disconnect();
  }
  const bool guest_left = shares_memory && !thread->has_guests;
  if (guest_left && !thread->guest) {
    while (Thread* guest = find(thread_pointer(), [](Thread& each) { return each.guest; })) {
      store(guest->key, 0);
    }
  }
  thread->forking = false;
  show_if_plain(*thread);
  if (guest_left || failed(result)) {
    append(thread, abi::make_claim(abi::Kind::kForkOver, thread->fork_token));
  }
}

void before_thread_exit() {
  if (known_thread() == nullptr) return;
  Thread* thread = current_thread();
  if (thread == nullptr) return;
  append(thread, abi::make_claim(abi::Kind::kGone, 0));
  store(thread->key, 0);
}

void forget_thread_pointer(uintptr_t pointer) {
  if (pointer == 0) return;
  while (Thread* thread = find(pointer, [](Thread&) { return true; })) store(thread->key, 0);
}

}  // namespace sonde::agent

extern "C" void sonde_record_slowly(uint64_t claim) {
  using namespace sonde::agent;
  if (!append(current_thread(), claim)) count_dropped();
}
