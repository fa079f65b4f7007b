// A batch of return stubs, as it lies in memory.
#pragma once

#include "abi/arm/thunk.h"
#include "agent/sites.h"

#pragma GCC visibility push(hidden)
namespace sonde::agent {

// A jump to anywhere.
struct FarJump {
  uint32_t load = 0xe51ff004;  // ldr pc, [pc, #-4]
  uintptr_t target;
};

struct StubsHead {
  abi::arm::UnwindIndex index;
  FarJump personality;
  FarJump exit;
};

// Stands for one return address. It is given `resume` in lr. Since it *calls* the function, the
// return predictor stays right.
struct Stub {
  uint32_t call = 0xe12fff3e;  // blx lr
  uint32_t load = 0xe59fe000;  // ldr lr, site
  uint32_t leave;              // b StubsHead::exit
  const Site* site;
};
static_assert(sizeof(Stub) == kStubSize && sizeof(StubsHead) <= kStubsHeadSize);

}  // namespace sonde::agent
#pragma GCC visibility pop
