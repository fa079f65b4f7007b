#pragma once

#include "patch/backend.h"

namespace sonde::patch::x86_64 {

extern const Backend kBackend;

std::vector<LinkAddress> find_branch_bytes(Bytes bytes, LinkAddress address,
                                           const code::AddressSet& targets);

}  // namespace sonde::patch::x86_64
