#include "agent/regions.h"

namespace sonde::agent {

RegionBlock first_regions;

namespace {

uint32_t regions_lock;

}  // namespace

bool add_region(const Region& region) {
  const Lock lock(regions_lock);
  for (RegionBlock* block = &first_regions; block != nullptr;
       block = at<RegionBlock>(block->next)) {
    for (uint32_t i = 0; i < RegionBlock::kCapacity; ++i) {
      Region& entry = block->regions[i];
      if (load(entry.flags) != 0) continue;
      entry.begin = region.begin;
      entry.end = region.end;
      entry.unwind_index = region.unwind_index;
      store(entry.flags, region.flags);  // For the load in find_region().
      if (i >= block->used) store(block->used, i + 1);
      return true;
    }
    if (block->next == 0) store(block->next, map_data(sizeof(RegionBlock)));
  }
  return false;
}

void forget_modules_in(uintptr_t begin, uintptr_t end) {
  find_region(abi::kModule | abi::kCancellable | abi::kPatched | abi::kHook, [=](Region& region) {
    if (begin <= region.begin && region.end <= end) store(region.flags, 0);
    return false;
  });
}

}  // namespace sonde::agent
