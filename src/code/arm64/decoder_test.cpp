// Checks the masks against objdump, on every instruction of real libraries.
#include <fmt/core.h>
#include <gtest/gtest.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <map>
#include <memory>
#include <sstream>

#include "code/arm64/cpu.h"

namespace sonde::code::arm64 {
namespace {

struct Listed {
  LinkAddress address;
  Word word;
  std::string name;
  std::string operands;
};

std::vector<Listed> disassemble(const std::string& path) {
  const auto close = [](FILE* file) { pclose(file); };
  const std::unique_ptr<FILE, decltype(close)> pipe(
      // NOLINTNEXTLINE(cert-env33-c)
      popen(("aarch64-linux-gnu-objdump -d -j .text " + path).c_str(), "r"));
  std::vector<Listed> listing;
  for (char line[4096]; pipe && fgets(line, sizeof line, pipe.get()) != nullptr;) {
    std::istringstream in(line);
    Listed each;
    char colon = 0;
    if (!(in >> std::hex >> each.address.value >> colon >> each.word.value >> each.name)) continue;
    std::getline(in, each.operands);
    each.operands = each.operands.substr(0, each.operands.find_first_of("</"));
    if (colon == ':' && each.name[0] != '.') listing.push_back(each);
  }
  return listing;
}

Flow flow_of(const Listed& each) {
  static const std::map<std::string, Flow> kFlows = {
      {"b", Flow::kJump},          {"bl", Flow::kCall},
      {"cbz", Flow::kBranch},      {"cbnz", Flow::kBranch},
      {"tbz", Flow::kBranch},      {"tbnz", Flow::kBranch},
      {"br", Flow::kIndirectJump}, {"blr", Flow::kIndirectCall},
      {"ret", Flow::kReturn},      {"svc", Flow::kSyscall},
      {"brk", Flow::kStop},        {"nop", Flow::kFill},
      {"bti", Flow::kLandingMark}, {"paciasp", Flow::kLandingMark},
      {"udf", Flow::kInvalid}};
  if (each.name == "br" && each.operands.ends_with("x30")) return Flow::kReturn;
  if (each.name.starts_with("b.")) return Flow::kBranch;
  const auto found = kFlows.find(each.name);
  return found != kFlows.end() ? found->second : Flow::kPlain;
}

Registers named_in(std::string_view text) {
  Registers set = 0;
  for (size_t at = 1; at + 1 < text.size(); ++at) {
    if (isalnum(text[at - 1]) != 0) continue;
    if (text.substr(at, 2) == "sp") set |= only(kStackPointer);
    if ((text[at] == 'x' || text[at] == 'w') && isdigit(text[at + 1]) != 0) {
      set |= only(std::strtoul(&text[at + 1], nullptr, 10));
    }
  }
  return set;
}

void expect_agreement(const Listed& each) {
  const auto where = [&] {
    return fmt::format("{:x} {}{}", each.address.value, each.name, each.operands);
  };
  const Instruction in = decode(each.word, each.address);
  ASSERT_EQ(in.flow, flow_of(each)) << where();
  const std::string last = each.operands.substr(each.operands.find_last_of(",\t") + 1);
  if (in.operand != Operand::kNone && in.operand < Operand::kStack) {
    ASSERT_EQ(in.target.value, std::stoull(last, nullptr, 16)) << where();
  }
  ASSERT_EQ(each.word.is_adrp(), each.name == "adrp") << where();
  ASSERT_EQ(each.word.is_literal_load(),
            each.name.starts_with("ldr") && each.operands.find('[') == std::string::npos)
      << where();
  if (each.word.is_adrp()) {
    ASSERT_EQ(each.word.computed_at(each.address).value, std::stoull(last, nullptr, 16)) << where();
  }

  if (in.flow != Flow::kPlain || each.word.bits(25, 4) == 0b0010) return;  // SVE is only guessed.
  const Effects effects = effects_of(each.word);
  const Registers named = named_in(each.operands);
  ASSERT_EQ(named & ~(effects.reads | effects.writes), 0U) << where();
  ASSERT_EQ(effects.replaces & ~named, 0U) << where();
  // Of most instructions, the first operand is the result and the others are inputs.
  const size_t comma = each.operands.find(',');
  if (comma == std::string::npos || each.word.is(0x0a000000, 0x08000000)) return;
  ASSERT_EQ(named_in(each.operands.substr(comma)) & ~effects.reads, 0U) << where();
  ASSERT_EQ(effects.writes & ~named_in(each.operands.substr(0, comma)), 0U) << where();
}

TEST(Arm64Decoder, AgreesWithObjdump) {
  for (const std::string name : {"libc.so.6", "libm.so.6"}) {
    const std::string path = "/usr/aarch64-linux-gnu/lib/" + name;
    if (access(path.c_str(), R_OK) != 0) GTEST_SKIP() << "needs g++-aarch64-linux-gnu";
    const std::vector<Listed> listing = disassemble(path);
    ASSERT_GT(listing.size(), 50000U);
    for (const Listed& each : listing) ASSERT_NO_FATAL_FAILURE(expect_agreement(each));
  }
}

TEST(Arm64Decoder, FollowsTheStackAndTheLinkRegister) {
  const auto frame = [](uint32_t word) {
    const Effects effects = effects_of({word});
    return std::pair(effects.pushes.value_or(-1), effects.link_slot.value_or(-1));
  };
  EXPECT_EQ(frame(0xa9be7bfd), std::pair(32, -24));   // stp x29, x30, [sp, #-32]!
  EXPECT_EQ(frame(0xa8c27bfd), std::pair(-32, 8));    // ldp x29, x30, [sp], #32
  EXPECT_EQ(frame(0xf81f0ffe), std::pair(16, -16));   // str x30, [sp, #-16]!
  EXPECT_EQ(frame(0xd14007ff), std::pair(4096, -1));  // sub sp, sp, #1, lsl #12
  EXPECT_EQ(frame(0x910003bf), std::pair(-1, -1));    // mov sp, x29
}

}  // namespace
}  // namespace sonde::code::arm64
