// What the backends of x86-64 and i386 are made of.
#pragma once

#include "patch/backend.h"
#include "patch/x86/thunks.h"

namespace sonde::patch::x86 {

constexpr JumpForms jump_forms(unsigned call_size, Bytes idle_prefixes) {
  return {.near_size = 5,
          .short_size = 2,
          .call_size = call_size,
          .reach_back = 128,
          .reach_forward = 127,
          .near_opcode = kJumpNear,
          .short_opcode = kJumpShort,
          .idle_prefixes = idle_prefixes};
}

void write_plan(const Layout& layout, const Probes& probes, Thunks& thunks, abi::Plan& plan);

std::vector<LinkAddress> find_branch_bytes(Bytes bytes, LinkAddress address,
                                           const code::AddressSet& targets);

}  // namespace sonde::patch::x86
