#pragma once

#include <span>
#include <vector>

#include "analyze/scope.h"
#include "analyze/tally.h"

namespace sonde::analyze {

// The numbers that find_call() takes, for calls that `tally` kept of the callees in `tallied`. The
// scope's function may cover more callees than those. A resumed call gets 0.
std::vector<uint64_t> call_numbers(const Scope& scope, const Tally& tally,
                                   const std::vector<bool>& tallied, std::span<const Call> calls);

}  // namespace sonde::analyze
