#include <gtest/gtest.h>

#include <cstring>

#include "patch/x86/patches.h"

namespace sonde::patch::x86 {
namespace {

TEST(BranchBytes, FindsEachKindOfNearBranchAtEveryOffset) {
  constexpr size_t kSize = 70;
  const LinkAddress begin{0x1000};
  code::AddressSet targets({begin, begin + 0x1000});
  targets.add(begin + 0x800);
  // call, jmp and jne
  for (const std::vector<uint8_t>& opcode : {std::vector<uint8_t>{0xe8}, {0xe9}, {0x0f, 0x85}}) {
    for (size_t at = 0, end = opcode.size() + 4; end <= kSize; ++at, ++end) {
      std::vector<uint8_t> bytes(kSize, 0x90);
      std::ranges::copy(opcode, &bytes[at]);
      const auto distance = static_cast<int32_t>(0x800 - end);
      std::memcpy(&bytes[end - 4], &distance, sizeof distance);
      EXPECT_TRUE(find_branch_bytes(bytes, begin, targets) == std::vector{begin + end - 1}) << at;
      EXPECT_TRUE(find_branch_bytes(bytes, begin + 1, targets).empty()) << at;
    }
  }
}

}  // namespace
}  // namespace sonde::patch::x86
