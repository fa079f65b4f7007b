// Capstone is the oracle, on the C libraries of the cross compilers and on random words.
#include "code/arm/op.h"

#include <capstone/capstone.h>
#include <gtest/gtest.h>
#include <unistd.h>

#include <array>
#include <bit>
#include <cstring>
#include <random>

#include "base/error.h"
#include "code/arm/cpu.h"

namespace sonde::code::arm {
namespace {

struct Opinion {
  std::string text;
  unsigned size = 0;
  uint32_t registers = 0;  // That its operands name.
  std::optional<uint32_t> last_number;
  std::optional<int32_t> from_pc;  // The offset of an operand in memory.
};

class Oracle {
 public:
  explicit Oracle(bool thumb) {
    cs_open(CS_ARCH_ARM, thumb ? CS_MODE_THUMB : CS_MODE_ARM, &handle_);
    cs_option(handle_, CS_OPT_DETAIL, CS_OPT_ON);
    in_ = cs_malloc(handle_);
  }
  Oracle(const Oracle&) = delete;
  Oracle& operator=(const Oracle&) = delete;
  ~Oracle() {
    cs_free(in_, 1);
    cs_close(&handle_);
  }

  std::optional<Opinion> ask(Bytes bytes, uint64_t address) {
    const uint8_t* next = bytes.data();
    size_t size = bytes.size();
    if (!cs_disasm_iter(handle_, &next, &size, &address, in_)) return std::nullopt;
    Opinion opinion{std::string(in_->mnemonic) + " " + in_->op_str, in_->size};
    for (const cs_arm_op& operand :
         std::span(in_->detail->arm.operands, in_->detail->arm.op_count)) {
      if (operand.type == ARM_OP_REG) opinion.registers |= bit_of(operand.reg);
      if (operand.type == ARM_OP_IMM) opinion.last_number = operand.imm;
      if (operand.shift.type >= ARM_SFT_ASR_REG) opinion.registers |= bit_of(operand.shift.value);
      if (operand.type != ARM_OP_MEM) continue;
      opinion.registers |= bit_of(operand.mem.base) | bit_of(operand.mem.index);
      if (operand.mem.base == ARM_REG_PC) opinion.from_pc = operand.mem.disp;
    }
    return opinion;
  }

 private:
  static uint32_t bit_of(unsigned name) {
    if (name >= ARM_REG_R0 && name <= ARM_REG_R12) return 1U << (name - ARM_REG_R0);
    return (name == ARM_REG_SP ? 1U << kSp : 0) | (name == ARM_REG_LR ? 1U << kLr : 0) |
           (name == ARM_REG_PC ? 1U << kPc : 0);
  }

  csh handle_ = 0;
  cs_insn* in_ = nullptr;
};

// Ours may name more registers: those that are implied, and an accumulator that is not used.
testing::AssertionResult agree(const Op& op, const Opinion& opinion) {
  const bool only_hints = opinion.text.starts_with("pl") || op.kind == Kind::kNop;
  const uint32_t missed = only_hints ? 0 : opinion.registers & ~(op.reads | op.writes);
  const bool is_direct = op.is_branch() || op.kind == Kind::kCall;
  if (op.size == opinion.size && missed == 0 &&
      (!is_direct || opinion.last_number == (op.target & ~1U)) &&
      (!op.has_literal() || opinion.from_pc.value_or(op.value) == op.value)) {
    return testing::AssertionSuccess();
  }
  return testing::AssertionFailure()
         << fmt::format("{:x} at {:x} is {}", op.bits, op.address, opinion.text);
}

TEST(ArmOp, AgreesWithCapstoneOnCLibraries) {
  for (const std::string triple : {"arm-linux-gnueabihf", "arm-linux-gnueabi"}) {
    const std::string path = "/usr/" + triple + "/lib/libc.so.6";
    if (access(path.c_str(), R_OK) != 0) GTEST_SKIP() << "needs " << path;
    const binary::Module module(open_to_read(path), path);
    Cpu cpu;
    const Survey& survey = *cpu.survey(module, binary::find_functions(module));
    std::array oracles = {Oracle(false), Oracle(true)};
    const LinkRange text = text_bounds(module);
    uint64_t covered = 0;
    for (LinkAddress at = text.begin;
         (at = survey.starts.first_in({at + 1, text.end})) != text.end;) {
      const Unit unit = cpu.unit_at(at);
      covered += unit.end() - unit.address;
      for (const Op& op : unit.ops()) {
        if (op.kind == Kind::kStub || op.kind == Kind::kToArm) continue;
        const auto opinion =
            oracles[op.thumb ? 1 : 0].ask(module.bytes_at({op.address}), op.address);
        ASSERT_TRUE(opinion) << fmt::format("{:x} at {:x}", op.bits, op.address);
        ASSERT_TRUE(agree(op, *opinion));
      }
    }
    EXPECT_GT(covered, text.size() * 9 / 10) << "though the file is stripped";
  }
}

// A copy of an instruction is wrong if it reads pc unbeknown to us.
TEST(ArmOp, MissesNoUseOfPc) {
  std::mt19937 random(1);
  for (const bool thumb : {false, true}) {
    Oracle oracle(thumb);
    for (int i = 0; i < 1000000; ++i) {
      const uint32_t pc = 15U << 4 * (random() % 8);
      const uint32_t word = random() | pc;
      const auto bytes = std::bit_cast<std::array<uint8_t, 4>>(word);
      Op op;
      decode(bytes, 1 << 28, thumb, op);
      if (op.kind == Kind::kInvalid || op.kind == Kind::kIfThen) continue;
      std::optional<Opinion> opinion = oracle.ask(bytes, op.address);
      if (!opinion) continue;
      opinion->registers &= 1U << kPc;
      EXPECT_TRUE(agree(op, *opinion));
    }
  }
}

}  // namespace
}  // namespace sonde::code::arm
