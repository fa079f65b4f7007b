#include <Zydis/Zydis.h>
#include <gtest/gtest.h>

#include <random>

#include "code/x86_64/cpu.h"

namespace sonde::code::x86_64 {
namespace {

Instruction decode(const std::vector<uint8_t>& bytes) { return Cpu().decode(bytes, {0x1000}); }

TEST(Decoder, FindsTargets) {
  EXPECT_EQ(decode({0x75, 0xfc}).target.value, 0xffe);                         // jne .-2
  EXPECT_EQ(decode({0x83, 0x3d, 0x10, 0, 0, 0, 0x29}).target.value, 0x1017);   // cmpl $41, 16(%rip)
  EXPECT_EQ(decode({0x48, 0x8b, 0x44, 0x24, 0x18}).operand, Operand::kStack);  // mov 24(%rsp), %rax
  EXPECT_EQ(decode({0x48, 0x8b, 0x44, 0x24, 0x18}).target.value, 24);
  EXPECT_EQ(decode({0x49, 0x8b, 0x44, 0x24, 0x18}).operand, Operand::kNone);  // mov 24(%r12), %rax
  EXPECT_EQ(decode({0xf0, 0x48, 0x83, 0x0c, 0x24, 0}).operand, Operand::kNone);  // A fence.
  EXPECT_EQ(decode({0xe8, 0, 0}).flow, Flow::kInvalid);
}

// Few distinct bytes, so that most instructions are answered from the memo.
TEST(Decoder, RemembersWhatZydisWouldSay) {
  constexpr auto kCommon = std::to_array<uint8_t>({0x48, 0x4c, 0x66, 0x0f, 0x8b, 0x8d, 0xff, 0x05,
                                                   0x04, 0x24, 0x25, 0x44, 0x84, 0xc5, 0xf7, 0xb8});
  std::mt19937 random(1);
  std::vector<uint8_t> bytes(100'000);
  for (uint8_t& byte : bytes) byte = random() % 4 == 0 ? random() : kCommon[random() % 16];
  ZydisDecoder zydis;
  ZydisDecoderInit(&zydis, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
  Cpu cpu;
  size_t compared = 0;
  for (size_t at = 0; at < bytes.size(); ++at) {
    const Bytes rest = Bytes(bytes).subspan(at);
    const Instruction got = cpu.decode(rest, {at});
    ZydisDecodedInstruction wanted;
    std::array<ZydisDecodedOperand, ZYDIS_MAX_OPERAND_COUNT> operands;
    if (got.flow == Flow::kInvalid ||
        !ZYAN_SUCCESS(
            ZydisDecoderDecodeFull(&zydis, rest.data(), rest.size(), &wanted, operands.data()))) {
      continue;
    }
    ++compared;
    ASSERT_EQ(got.size, wanted.length) << at;
    for (const ZydisDecodedOperand& operand : std::span(operands).first(wanted.operand_count)) {
      const bool relative =
          (operand.type == ZYDIS_OPERAND_TYPE_MEMORY && operand.mem.base == ZYDIS_REGISTER_RIP) ||
          (operand.type == ZYDIS_OPERAND_TYPE_IMMEDIATE && operand.imm.is_relative != 0);
      ZyanU64 target = 0;
      if (relative && ZYAN_SUCCESS(ZydisCalcAbsoluteAddress(&wanted, &operand, at, &target))) {
        ASSERT_EQ(got.target.value, target) << at;
      }
    }
  }
  EXPECT_GT(compared, bytes.size() / 2);
}

TEST(Patterns, FindsSystemCallsAtEveryAlignment) {
  for (size_t at = 0; at < 199; ++at) {
    std::vector<uint8_t> bytes(200, 0x0f);
    bytes[at + 1] = 0x05;
    EXPECT_EQ(Cpu().find_syscall_bytes(bytes, {0}), std::vector<LinkAddress>{{at}});
  }
}

}  // namespace
}  // namespace sonde::code::x86_64
