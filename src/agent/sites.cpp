#include "agent/sites.h"

#include "abi/ring.h"
#include "abi/thunk.h"
#include "agent/calibration.h"
#include "agent/regions.h"
#include "agent/sampling.h"
#include "agent/signals.h"
#include "agent/system.h"
#include "agent/threads.h"

namespace sonde::agent {

// A hash table that is never more than half full. Its buckets follow it. An old one stays mapped,
// since a probe may still be reading it.
struct SiteIndex {
  uintptr_t mask;

  Site*& bucket(uintptr_t hash) { return at<Site*>(address_of(this + 1))[hash & mask]; }
};

}  // namespace sonde::agent

#pragma GCC visibility push(hidden)
extern "C" {
sonde::agent::SiteIndex* sonde_site_index;
}
#pragma GCC visibility pop

namespace sonde::agent {
namespace {

static_assert(offsetof(Site, return_address) == SITE_RETURN &&
              offsetof(Site, resume) == SITE_RESUME && offsetof(Site, next) == SITE_NEXT &&
              offsetof(Site, claim) == SITE_CLAIM && sizeof(Site) == kStubSize &&
              offsetof(SiteIndex, mask) == INDEX_MASK && sizeof(SiteIndex) == INDEX_BUCKETS);

struct Batch {
  uintptr_t stubs;
  Site* sites;
  uint32_t first;
  uint32_t count;
};

constexpr uint32_t kSmallestBatch = 1024;
constexpr uint32_t kLargestBatch = 1 << 20;  // Each stub has a branch to the head.
constexpr uintptr_t kLowestCode = 0x8000;
constexpr uint32_t kUnrecorded = 0x100;  // Beside abi::SiteFlags.

Batch batches[16];  // Each doubles the capacity, or is of the largest size.
uint32_t batch_count;
uint32_t capacity;
uint32_t claimed;
uint32_t growth_lock;
bool cannot_grow;
uintptr_t next_stubs;  // Where they must be, or 0.
uintptr_t stubs_end;
SiteIndex* retired;
Site forgotten;  // Fills a bucket, and matches nothing.
struct {
  SiteIndex head;
  Site* bucket;
} empty_index;

uintptr_t hash_of(uintptr_t return_address, uintptr_t resume) {
  return (return_address + 4 * resume) * HASH_FACTOR >> SITE_HASH_SHIFT;
}

uint8_t rule_of(uintptr_t resume) { return at<const uint8_t>(code_address(resume))[-1]; }

Site* look_up(SiteIndex& index, uintptr_t return_address, uintptr_t resume) {
  for (uintptr_t hash = hash_of(return_address, resume);; ++hash) {
    Site* site = load(index.bucket(hash));
    if (site == nullptr || (site->return_address == return_address && site->resume == resume)) {
      return site;
    }
  }
}

// A race may publish one site twice, or into an old index. That only costs a stub.
void publish(SiteIndex& index, Site* site) {
  uintptr_t hash = hash_of(site->return_address, site->resume);
  while (!replace(index.bucket(hash), nullptr, site)) ++hash;
}

size_t index_size(uintptr_t buckets) { return sizeof(SiteIndex) + buckets * sizeof(uintptr_t); }

bool grow_index(Pause& pause, uint32_t sites) {
  uintptr_t buckets = 1;
  while (buckets <= 2 * uintptr_t{sites}) buckets *= 2;
  const size_t size = index_size(buckets);
  auto* index = at<SiteIndex>(map_data(size));
  if (index == nullptr) return false;
  pause.announce(address_of(index), size);
  index->mask = buckets - 1;
  SiteIndex& old = *sonde_site_index;
  for (uintptr_t i = 0; i <= old.mask; ++i) {
    Site* site = load(old.bucket(i));
    if (site != nullptr && site != &forgotten) publish(*index, site);
  }
  store(sonde_site_index, index);  // For the loads in look_up() and probes.S.
  return true;
}

// The stubs are composed where the sites will be, and the recorder copies them into place. That way
// no memory is ever writable and then executable, which some processes forbid.
bool add_batch(Pause& pause, uint32_t count) {
  const uint32_t half = page_above(kStubsHeadSize + count * kStubSize);
  if (next_stubs != 0 && 2 * size_t{half} > stubs_end - next_stubs) return false;
  const uintptr_t code = map_code(next_stubs, 2 * size_t{half});
  if (next_stubs != 0) next_stubs += 2 * size_t{half};
  if (code == 0 || !cover_with_data(code + half, half)) return false;
  pause.announce(code, 2 * uint64_t{half});
  compose_stubs(at<uint8_t>(code + half), count, half);
  if (!pause.ask(abi::Ask::kCopy, code + half, code, half) ||
      !add_region({code, code + half, code, abi::kTracerCode | abi::kStubs}) ||
      !grow_index(pause, capacity + count)) {
    return false;
  }
  const uintptr_t stubs = code + kStubsHeadSize;
  batches[batch_count] = {stubs, at<Site>(stubs + half), capacity, count};
  store(batch_count, batch_count + 1);
  store(capacity, capacity + count);  // For the load in claim_number().
  return true;
}

template <typename Match>
const Batch* find_batch(Match match) {
  for (uint32_t i = load(batch_count); i-- > 0;) {
    if (match(batches[i])) return &batches[i];
  }
  return nullptr;
}

Site* site_of_stub(uintptr_t address) {
  const Batch* batch =
      find_batch([=](const Batch& each) { return address - each.stubs < each.count * kStubSize; });
  return batch == nullptr ? nullptr : &batch->sites[(address - batch->stubs) / kStubSize];
}

// Whether some probe of an import, or of a traced function, has recorded calls that return there.
bool is_recorded_elsewhere(uintptr_t return_address) {
  return find_batch([=](const Batch& batch) {
           for (uint32_t i = 0; i < batch.count && batch.first + i < load(claimed); ++i) {
             const Site& site = batch.sites[i];
             if (site.return_address == return_address && site.claim != 0 &&
                 (rule_of(site.resume) & abi::kFromTracedCodeOnly) == 0) {
               return true;
             }
           }
           return false;
         }) != nullptr;
}

bool find_retired_number(uintptr_t return_address, uintptr_t resume, uint32_t& number) {
  const Site* site = retired != nullptr ? look_up(*retired, return_address, resume) : nullptr;
  if (site == nullptr) return false;
  const Batch& batch = *find_batch([=](const Batch& each) {
    return address_of(site) - address_of(each.sites) < each.count * sizeof(Site);
  });
  number = batch.first + static_cast<uint32_t>(site - batch.sites);
  return true;
}

bool claim_number(Thread& thread, uint32_t& number) {
  for (;;) {
    number = load(claimed);
    if (number < load(capacity)) {
      if (replace(claimed, number, number + 1)) return true;
    } else if (load(cannot_grow) || !may_pause()) {
      return false;
    } else {
      Pause pause(&thread);
      reserve_sites(pause, number + 1);
    }
  }
}

uint32_t flags_for(uintptr_t return_address) {
  if (const uint32_t flags = flags_of_handler(return_address)) return flags;
  if (return_address < kLowestCode) return abi::kUntimed | abi::kNotCalled;
  const Region* region = region_at(code_address(return_address) - 1, abi::kRedirectable);
  if (region == nullptr) return abi::kUntimed;
  constexpr uintptr_t kInspected = 9;  // Bytes on either side.
  const uintptr_t page = abi::kUnit - 1;
  const bool readable = return_address - kInspected >= (region->begin & ~page) &&
                        return_address + kInspected <= (region->end | page);
  return readable ? inspect_return_address(return_address) : 0;
}

bool define(Thread& thread, const Site& site, uint64_t from, uint32_t flags) {
  const uint32_t number = abi::index_of(site.claim);
  const uint64_t addresses[] = {site.resume, from, sample_size != 0 ? address_of(&site.claim) : 0};
  for (unsigned part = 0; part < static_cast<unsigned>(abi::SitePart::kFlags); ++part) {
    const auto half = static_cast<uint32_t>(addresses[part / 2] >> part % 2 * 32);
    if (half != 0 &&
        !append(&thread, abi::site_claim(number, static_cast<abi::SitePart>(part), half))) {
      return false;
    }
  }
  return append(&thread, abi::site_claim(number, abi::SitePart::kFlags, flags));
}

// `jumper` is the site whose stub the return address is, if any.
Site* claim_site(Thread& thread, uintptr_t return_address, uintptr_t resume, uint32_t flags,
                 Site* jumper) {
  uint32_t number = 0;
  if (!find_retired_number(return_address, resume, number) && !claim_number(thread, number))
    return nullptr;
  const Batch& batch = *find_batch([=](const Batch& each) { return each.first <= number; });
  Site& site = batch.sites[number - batch.first];
  const bool redirected = (flags & (abi::kTail | abi::kUntimed | kUnrecorded)) == 0;
  site.return_address = return_address;
  site.resume = resume;
  site.next = redirected ? batch.stubs + (number - batch.first) * kStubSize : resume;
  const abi::Kind kind =
      calibrating == abi::Probes::kBareCalls ? abi::Kind::kBareEnter : abi::Kind::kEnter;
  site.claim = flags == kUnrecorded ? 0 : static_cast<uintptr_t>(abi::make_claim(kind, number));

  // Its exit is also that of the new call, which may be one that must be timed.
  if (jumper != nullptr) store(jumper->claim, jumper->claim & ~abi::kBare);
  const uint64_t from =
      jumper != nullptr ? abi::index_of(jumper->claim) : code_address(return_address);
  if (site.claim != 0 && !define(thread, site, from, flags)) return nullptr;
  publish(*load(sonde_site_index), &site);
  return &site;
}

}  // namespace

void start_sites() { sonde_site_index = &empty_index.head; }

void reserve_sites(Pause& pause, uint32_t count) {
  const Lock lock(growth_lock);
  if (count <= capacity) return;
  uint32_t more = count - capacity < capacity ? capacity : count - capacity;
  more = (more + kSmallestBatch - 1) / kSmallestBatch * kSmallestBatch;
  if (more > kLargestBatch) more = kLargestBatch;
  if (more > abi::kMostSites - capacity) more = abi::kMostSites - capacity;
  if (more == 0 || !add_batch(pause, more)) {
    store(cannot_grow, true);
    report(abi::kNoSites);
  }
}

void place_stubs(uintptr_t begin, uintptr_t end) {
  next_stubs = begin;
  stubs_end = end;
}

void retire_sites() {
  SiteIndex& index = *sonde_site_index;
  if (retired == nullptr || retired->mask != index.mask) {
    if (retired != nullptr)
      system_call(__NR_munmap, address_of(retired), index_size(retired->mask + 1));
    retired = at<SiteIndex>(map_data(index_size(index.mask + 1)));
    if (retired != nullptr) retired->mask = index.mask;
  }
  find_batch([](const Batch& batch) {
    for (uint32_t i = 0; retired != nullptr && i < batch.count && batch.first + i < claimed; ++i) {
      Site& site = batch.sites[i];
      if (look_up(*retired, site.return_address, site.resume) == nullptr) publish(*retired, &site);
    }
    return false;
  });
  for (uintptr_t i = 0; i <= index.mask; ++i) {
    if (index.bucket(i) != nullptr) store(index.bucket(i), nullptr);
  }
}

uint32_t sites_claimed() { return load(claimed); }

void forget_sites_in(uintptr_t begin, uintptr_t end) {
  SiteIndex& index = *load(sonde_site_index);
  for (uintptr_t i = 0; i <= index.mask; ++i) {
    const Site* site = load(index.bucket(i));
    if (site != nullptr && site->return_address - begin < end - begin) {
      store(index.bucket(i), &forgotten);
    }
  }
}

}  // namespace sonde::agent

// Records a call whose site probes.S did not find, and returns where to go on. `stack` points to
// the return address.
extern "C" uintptr_t sonde_enter_slowly(uintptr_t* stack, uintptr_t resume) {
  using namespace sonde;
  using namespace sonde::agent;
  const uint8_t rule = rule_of(resume);
  const bool keep = (rule & static_cast<uint8_t>(abi::ReturnRule::kKeep)) != 0;
  uintptr_t key = *stack;
  Site* jumper = site_of_stub(key);
  if (jumper != nullptr && keep) {
    *stack = jumper->return_address;
    ++key;  // The fast path cannot do that, so it must never find this site.
  }

  Thread* thread = current_thread();
  const Site* site = look_up(*load(sonde_site_index), key, resume);
  if (site == nullptr && thread != nullptr && thread->ring != nullptr) {
    uint32_t flags = jumper != nullptr ? uint32_t{abi::kTail} : flags_for(key);
    if (keep) flags |= abi::kUntimed;
    // An untimed call by name comes here from its import's probe, with no stub to show that.
    if ((rule & abi::kFromTracedCodeOnly) != 0 && jumper == nullptr &&
        (region_at(code_address(key) - 1, abi::kTracesCallsOut) == nullptr ||
         ((flags & abi::kUntimed) != 0 && is_recorded_elsewhere(key)))) {
      flags = kUnrecorded;
    }
    site = claim_site(*thread, key, resume, flags, jumper);
  }
  const uint64_t payload = address_of(stack) + kStackAboveReturnSlot;
  if (site != nullptr &&
      (site->claim == 0 || append(thread, site->claim | payload << abi::kPayloadShift))) {
    return site->next;
  }
  count_dropped();
  return resume;
}
