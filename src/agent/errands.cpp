// What a recorder has a thread of a running process do; see abi/ledger.h. The other threads are
// held meanwhile, unless the recorder has died.
#include <asm-generic/errno-base.h>
#include <linux/mman.h>

#include "agent/regions.h"
#include "agent/requests.h"
#include "agent/signals.h"
#include "agent/sites.h"
#include "agent/start.h"
#include "agent/threads.h"

namespace sonde::agent {
namespace {

using Rescue = abi::Ledger::Rescue;

// Without its private pages, the code is the file's again. The kernel keeps those that are locked.
void drop_pages(uintptr_t begin, uintptr_t end) {
  const auto drop = [=] { return system_call(__NR_madvise, begin, end - begin, MADV_DONTNEED); };
  long result = drop();
  if (result == -EINVAL) {
    system_call(__NR_munlock, begin, end - begin);
    result = drop();
    system_call(__NR_mlock, begin, end - begin);
  }
  if (result != 0) store(sonde_ledger.has_failed, 1);
}

void drop_patches(const Region& code, bool spares_hooks) {
  const uintptr_t end = page_above(code.end);
  for (uintptr_t begin = page_below(code.begin); begin < end;) {
    uintptr_t spared = end;
    uintptr_t next = end;
    find_region(spares_hooks ? uint32_t{abi::kHook} : 0, [&](const Region& hook) {
      if (begin < hook.end && page_below(hook.begin) < spared) {
        spared = page_below(hook.begin);
        next = page_above(hook.end);
      }
      return false;
    });
    if (begin < spared) drop_pages(begin, spared);
    begin = next;
  }
}

void rescue() {
  const Rescue what = static_cast<Rescue>(load(*at<uint32_t>(address_of(&sonde_ledger.rescue))));
  if (what == Rescue::kNothing) return;
  store(sonde_ledger.has_failed, 0);
  find_region(abi::kPatched | abi::kHook, [=](const Region& code) {
    drop_patches(code, what == Rescue::kSpareHooks);
    return false;
  });
  store(*at<uint32_t>(address_of(&sonde_ledger.rescue)), Rescue::kNothing);
}

void leave() {
  const bool drops_hooks = sonde_ledger.rescue == Rescue::kDropPatches;
  const bool is_in_use = sonde_ledger.is_in_use != 0;
  rescue();
  wrap_handlers(sonde_ledger.caught_signals, false);
  forget_threads();
  hang_up(is_in_use);
  retire_sites();
  find_region(~uint32_t{0}, [=](Region& region) {
    const uint32_t flags = region.flags;
    if ((flags & abi::kShared) != 0 && is_in_use) {
      cover_with_data(region.begin, region.end - region.begin);
      return false;
    }
    if ((flags & abi::kShared) != 0)
      system_call(__NR_munmap, region.begin, region.end - region.begin);
    // A thread may be on its way to a cancellable call.
    const uint32_t lasting =
        abi::kTracerCode | abi::kCancellable | (drops_hooks ? 0 : uint32_t{abi::kHook});
    if ((flags & lasting) == 0) store(region.flags, 0);
    return false;
  });
  if (drops_hooks) store(sonde_ledger.has_unwound, 0);
  store(sonde_ledger.told_unprobed, 0);
  store(sonde_ledger.is_connected, 0);
}

}  // namespace
}  // namespace sonde::agent

extern "C" void sonde_rescue() { sonde::agent::rescue(); }

extern "C" void sonde_run_errand() {
  using namespace sonde::agent;
  store(sonde_ledger.has_failed, 0);
  if (sonde_ledger.errand == sonde::abi::Ledger::Errand::kLeave) return leave();
  if (start_recording(sonde_ledger.mailbox_segment, sonde_ledger.cookie)) {
    wrap_handlers(sonde_ledger.caught_signals, true);
  } else {
    store(sonde_ledger.has_failed, 1);
  }
}
