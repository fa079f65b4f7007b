// Finds the Nth call of some sites, in time order across threads, without playing the trace.
#pragma once

#include <optional>
#include <vector>

#include "calls/replay.h"

namespace sonde::calls {

struct FoundCall {
  uint64_t calls = 0;              // In all.
  std::optional<CallPlace> place;  // If there are as many as were asked for.
};

// `wanted` is by site. `number` counts from 1, among the calls that start in the window.
FoundCall find_call(const trace::Reader& reader, const Threads& threads, Window window,
                    const std::vector<bool>& wanted, uint64_t number);

}  // namespace sonde::calls
