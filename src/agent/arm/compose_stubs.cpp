#include "stubs.h"

#pragma GCC visibility push(hidden)
extern "C" const uint8_t sonde_return[], sonde_personality[];
#pragma GCC visibility pop

namespace sonde::agent {
namespace {

// Both are offsets in the batch.
uint32_t branch(size_t from, size_t to) {
  return 0xea000000 | ((to - (from + 8)) >> 2 & 0xffffff);  // b
}

}  // namespace

void compose_stubs(uint8_t* out, uint32_t count, uint32_t /*distance*/) {
  auto& head = *at<StubsHead>(address_of(out));
  head.index = {
      .jump = branch(offsetof(abi::arm::UnwindIndex, jump), offsetof(StubsHead, personality))};
  head.personality = {.target = address_of(sonde_personality)};
  head.exit = {.target = address_of(sonde_return)};
  for (size_t offset = kStubsHeadSize; count > 0; --count, offset += kStubSize) {
    // A stub is composed where its Site will be.
    const uintptr_t place = address_of(out + offset);
    *at<Stub>(place) = {.leave = branch(offset + offsetof(Stub, leave), offsetof(StubsHead, exit)),
                        .site = at<const Site>(place)};
  }
}

}  // namespace sonde::agent
