// What the agent knows of the address space: the program's code, and its own memory.
#pragma once

#include <stdint.h>

#include "abi/ledger.h"
#include "abi/mailbox.h"
#include "agent/system.h"

#pragma GCC visibility push(hidden)
namespace sonde::agent {

using Region = abi::RegionOf<uintptr_t>;
using RegionBlock = abi::RegionBlockOf<uintptr_t>;

extern RegionBlock first_regions;

// Only inside a Pause.
bool add_region(const Region& region);

// Visits the regions that have one of the flags, until `visit` returns true for one.
template <typename Visit>
Region* find_region(uint32_t flags, Visit visit) {
  for (RegionBlock* block = &first_regions; block != nullptr;
       block = at<RegionBlock>(load(block->next))) {
    for (uint32_t i = 0, used = load(block->used); i < used; ++i) {
      Region& region = block->regions[i];
      if ((load(region.flags) & flags) != 0 && visit(region)) return &region;
    }
  }
  return nullptr;
}

inline Region* region_at(uintptr_t address, uint32_t flags) {
  return find_region(flags, [=](const Region& region) {
    return address - region.begin < region.end - region.begin;
  });
}

void forget_modules_in(uintptr_t begin, uintptr_t end);

}  // namespace sonde::agent
#pragma GCC visibility pop
