#include "agent/requests.h"

#include <asm-generic/signal-defs.h>
#include <linux/mman.h>

#include "abi/ring.h"
#include "agent/regions.h"
#include "agent/sites.h"
#include "agent/system.h"
#include "agent/threads.h"

namespace sonde::agent {

abi::Mailbox* mailbox;

namespace {

using abi::Desk;

constexpr uint32_t kMostPatienceAtDesk = 7;

abi::Doorbell* doorbell;
bool quiet;
// Threads that polled for a desk would take the CPU from the recorder that they wait for.
uint32_t desks_left;
uint32_t queue_length;

[[gnu::noinline]] Desk* take_desk(abi::Mailbox& box, int32_t tid) {
  while (recorder_listens()) {
    const uint32_t left = load(desks_left);
    for (Desk& desk : box.desks) {
      if (load(desk.tid) == 0 && replace(desk.tid, 0, tid)) return &desk;
    }
    store(box.is_crowded, 1);
    wait_on(desks_left, left, __atomic_fetch_add(&queue_length, 1, __ATOMIC_SEQ_CST));
    __atomic_fetch_sub(&queue_length, 1, __ATOMIC_RELAXED);
  }
  wake(desks_left);  // The next in the queue may be in for a long wait.
  return nullptr;
}

void leave_desk(Desk& desk) {
  store(desk.tid, 0);
  __atomic_fetch_add(&desks_left, 1, __ATOMIC_SEQ_CST);
  if (__atomic_load_n(&queue_length, __ATOMIC_SEQ_CST) != 0) wake(desks_left);
}

void ring_doorbell() {
  __atomic_fetch_add(&doorbell->rings, 1, __ATOMIC_SEQ_CST);
  wake(doorbell->rings);
}

[[gnu::noinline]] bool await_answer(abi::Mailbox& box, Desk& desk) {
  const auto number = static_cast<uint32_t>(&desk - box.desks);
  store(desk.state, Desk::kAsked);
  // The recorder reads the doorbell, then these bits, and sleeps only if the doorbell is unchanged.
  __atomic_fetch_or(&box.asked[number / 32], 1U << number % 32, __ATOMIC_SEQ_CST);
  ring_doorbell();
  for (uint32_t patience = 0; load(desk.state) != Desk::kAnswered;) {
    if (!recorder_listens()) {
      wake(desks_left);
      return false;
    }
    wait_on(desk.state, Desk::kAsked, patience);
    if (patience < kMostPatienceAtDesk) ++patience;
  }
  return true;
}

}  // namespace

uintptr_t connect(uintptr_t segment, uint32_t cookie) {
  const uintptr_t bell = attach_shared(sonde_image.doorbell_segment);
  if (failed(bell)) return 0;
  doorbell = at<abi::Doorbell>(bell);
  mailbox = at<abi::Mailbox>(attach_segment(segment, cookie));
  return address_of(mailbox);
}

void disconnect() { store(mailbox, nullptr); }

void hang_up(bool is_in_use) {
  // A recorder that died at once has not made it a region.
  if (const uintptr_t box = address_of(mailbox);
      box != 0 && region_at(box, abi::kShared) == nullptr) {
    detach_shared(box);
  }
  disconnect();
  if (doorbell != nullptr && !is_in_use)
    system_call(__NR_munmap, address_of(doorbell), sizeof *doorbell);
  doorbell = nullptr;
}

bool recorder_listens() {
  return load(mailbox) != nullptr && (load(sonde_image.recorder) & abi::kRecorderDead) == 0;
}

bool may_pause() {
  if (load(quiet)) report(abi::kQuiet);
  return !load(quiet) && recorder_listens();
}

void report(abi::Trouble trouble) {
  if (abi::Mailbox* box = load(mailbox))
    __atomic_fetch_or(&box->troubles, trouble, __ATOMIC_RELAXED);
}

void count_dropped() {
  if (abi::Mailbox* box = load(mailbox)) __atomic_fetch_add(&box->dropped, 1, __ATOMIC_RELAXED);
}

bool keeps_quiet() { return load(quiet); }

Pause::Pause(Thread* thread) : thread_(thread), since_(read_clock()) {
  const uint64_t all = ~uint64_t{0};
  system_call(__NR_rt_sigprocmask, SIG_SETMASK, address_of(&all), address_of(&signal_mask_),
              sizeof all);
}

Pause::~Pause() {
  if (asked_) append(thread_, abi::make_claim(abi::Kind::kUnpause, 0));
  system_call(__NR_rt_sigprocmask, SIG_SETMASK, address_of(&signal_mask_), 0, sizeof signal_mask_);
}

bool Pause::request(abi::Ask what, const uint64_t* values, size_t count) {
  abi::Mailbox* box = load(mailbox);
  Desk* desk = box == nullptr ? nullptr : take_desk(*box, thread_->tid);
  if (desk == nullptr) return false;
  asked_ = true;
  desk->ask = what;
  desk->since = since_;
  for (size_t i = 0; i < sizeof desk->values / sizeof *values; ++i)
    desk->values[i] = i < count ? values[i] : 0;
  do {
    if (!await_answer(*box, *desk)) {
      // Half of a plan would crash. Without its private pages, the code is the file's again.
      if (guarded_end_ != 0) {
        system_call(__NR_madvise, guarded_begin_, guarded_end_ - guarded_begin_, MADV_DONTNEED);
      }
      return false;
    }
    for (uint32_t i = 0; i < desk->order_count; ++i) carry_out(desk->orders[i]);
    desk->ask = abi::Ask::kResults;
  } while (desk->wants_results != 0);
  guarded_end_ = 0;
  const bool granted = desk->granted != 0;
  leave_desk(*desk);
  if (const uint32_t sites = sites_wanted_; sites != 0) {
    sites_wanted_ = 0;
    reserve_sites(*this, sites);
  }
  return granted;
}

bool Pause::take_spare_ring() {
  abi::Mailbox* box = load(mailbox);
  for (uint32_t i = 0; box != nullptr && i < abi::kSpareRings; ++i) {
    const uint32_t bit = 1U << i;
    uint32_t offered = load(box->offered);
    while ((offered & bit) != 0 && !replace(box->offered, offered, offered & ~bit)) {
      offered = load(box->offered);
    }
    if ((offered & bit) == 0) continue;
    abi::SpareRing& spare = box->spares[i];
    use_ring(*thread_, static_cast<uintptr_t>(spare.head), static_cast<uintptr_t>(spare.size),
             spare.position);
    spare.since = since_;
    spare.tid = thread_->tid;
    __atomic_fetch_or(&box->taken, bit, __ATOMIC_SEQ_CST);  // For SpareRings::collect().
    if (i == abi::kSpareRings / 2) ring_doorbell();         // Before they run out.
    asked_ = true;
    return true;
  }
  return false;
}

void Pause::leave_parent(uint32_t token) {
  abi::Mailbox* const parents = mailbox;
  const bool granted = ask(abi::Ask::kForked, token, parent_is_hidden(), sites_claimed());
  if (!granted) report(abi::kNoRing);
  if (mailbox == parents) disconnect();
  // Covered rather than unmapped: a probe that a forking signal handler interrupted goes on here.
  find_region(abi::kShared, [](Region& region) {
    if (region.begin == address_of(mailbox)) return false;
    cover_with_data(region.begin, region.end - region.begin);
    store(region.flags, 0);
    return false;
  });
  make_resident(address_of(&sonde_image), sonde_image.code_size);
}

void Pause::announce(uintptr_t address, uint64_t size) {
  const auto units = static_cast<uint32_t>((size + abi::kUnit - 1) / abi::kUnit);
  append(thread_, abi::make_claim(abi::Kind::kMapped, units, address / abi::kUnit));
}

void Pause::carry_out(abi::Order& order) {
  using Kind = abi::Order::Kind;
  uintptr_t values[4];
  for (size_t i = 0; i < 4; ++i) values[i] = static_cast<uintptr_t>(order.values[i]);
  switch (order.kind) {
    case Kind::kMapCode:
      order.values[0] = map_code(values[0], values[1]);
      break;
    case Kind::kAttach:
      order.values[0] = values[0] = attach_segment(values[0], values[1]);
      if (values[0] != 0) add_region({values[0], values[0] + values[2], 0, abi::kShared});
      break;
    case Kind::kUseMailbox:
      store(mailbox, at<abi::Mailbox>(values[0]));
      break;
    case Kind::kUseRing:
      use_ring(*thread_, values[0], values[1], order.values[2]);
      break;
    case Kind::kAddRegion:
      order.values[0] =
          add_region({values[0], values[1], values[3], static_cast<uint32_t>(values[2])});
      break;
    case Kind::kForgetSites:
      forget_modules_in(values[0], values[1]);
      forget_sites_in(values[0], values[1]);
      break;
    case Kind::kReserveSites:
      sites_wanted_ = static_cast<uint32_t>(values[0]);
      break;
    case Kind::kPlaceStubs:
      place_stubs(values[0], values[1]);
      break;
    case Kind::kLock:
      system_call(__NR_mlock, values[0], values[1] - values[0]);
      break;
    case Kind::kGuardCode:
      guarded_begin_ = page_below(values[0]);
      guarded_end_ = values[1];
      break;
    case Kind::kKeepQuiet:
      store(quiet, true);
      if (values[0] != 0) {
        report(abi::kNoClock);
        stop_all_recording();
      }
      break;
  }
}

}  // namespace sonde::agent
