// Plans small modules that are written out as bytes.
#include "patch/planner.h"

#include <elf.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <cstring>
#include <sstream>

#include "base/error.h"

namespace sonde::patch {
namespace {

using State = Outcome::State;

constexpr uint64_t kText = 0x1000;

struct Piece {
  std::string_view name;  // Empty if no symbol marks it.
  std::string hex;
};

// A library of one executable segment, in which the pieces follow one another.
struct Sample {
  std::vector<Piece> pieces;
  uint16_t machine = EM_X86_64;
  int64_t dynamic_tag = DT_NULL;
  size_t missing_bytes = 0;
  Options options = {.trace_function = [](const binary::Function&) { return true; }};

  [[nodiscard]] Result planned() const {
    std::vector<uint8_t> file(kText);
    std::vector<binary::Symbol> symbols;
    for (const Piece& piece : pieces) {
      const uint64_t start = file.size();
      std::istringstream in(piece.hex);
      for (unsigned byte = 0; in >> std::hex >> byte;) file.push_back(byte);
      if (!piece.name.empty()) {
        symbols.push_back({.name = piece.name, .address = {start}, .size = file.size() - start});
      }
    }
    const uint64_t size = file.size() - kText;
    const struct {
      Elf64_Ehdr header;
      std::array<Elf64_Phdr, 2> segments;
      Elf64_Dyn dynamic;
    } head = {
        {.e_ident = {ELFMAG0, 'E', 'L', 'F', ELFCLASS64, ELFDATA2LSB, EV_CURRENT},
         .e_type = ET_DYN,
         .e_machine = machine,
         .e_version = EV_CURRENT,
         .e_phoff = sizeof(Elf64_Ehdr),
         .e_phentsize = sizeof(Elf64_Phdr),
         .e_phnum = 2},
        {{{PT_LOAD, PF_R | PF_X, kText, kText, kText, size, size, 0},
          {PT_DYNAMIC, PF_R, sizeof head - sizeof(Elf64_Dyn), 0, 0, sizeof(Elf64_Dyn), 0, 0}}},
        {dynamic_tag, {}}};
    std::memcpy(file.data(), &head, sizeof head);
    file.resize(file.size() - missing_bytes);
    const binary::Module module(std::move(file), "sample");
    return plan(module, binary::find_functions(module, symbols), options);
  }
};

// Whether any patch touches so many bytes from an offset in the text.
bool touches(const Result& result, uint64_t offset, uint64_t size) {
  return std::ranges::any_of(result.plan.patches, [&](const abi::Patch& patch) {
    return patch.address < kText + offset + size && kText + offset < patch.address + patch.size;
  });
}

constexpr const char* kPlain = "8d 87 e8 03 00 00 c3";  // lea 1000(%rdi), %eax; ret

TEST(Planner, AnEasyEntryCostsOneJump) {
  const Result result = Sample{{{"f", kPlain}}}.planned();
  ASSERT_EQ(result.plan.patches.size(), 1);
  EXPECT_EQ(result.plan.patches[0].address, kText);
  EXPECT_EQ(result.plan.patches[0].size, 5);
  ASSERT_EQ(result.plan.probes.size(), 1);
  const uint32_t resume = result.plan.probes[0].resume;
  EXPECT_EQ(result.plan.area[resume - 1], 0);  // ReturnRule::kRedirect
  EXPECT_EQ(std::memcmp(&result.plan.area[resume], "\x8d\x87\xe8\x03\x00\x00\xe9", 7), 0);
}

TEST(Planner, ChangesNothingThatIsNotAskedFor) {
  Sample sample{{{"f", kPlain}}};
  sample.options.trace_function = [](const binary::Function&) { return false; };
  const Result result = sample.planned();
  EXPECT_EQ(result.functions[0].state, State::kExcluded);
  EXPECT_TRUE(result.plan.patches.empty() && result.plan.area.empty());
}

TEST(Planner, GivesAReasonWhereThereIsNoRoom) {
  // lea f(%rip), %rax; ret; and then data.
  const Result result =
      Sample{{{"g", "48 8d 05 01 00 00 00 c3"}, {"f", "c3"}, {"", "06"}}}.planned();
  EXPECT_EQ(result.functions[1].state, State::kSkipped);
  EXPECT_FALSE(result.functions[1].reason.empty());
  EXPECT_FALSE(touches(result, 8, 2));
}

TEST(Planner, SparesCallersThatJumpToAnUnprobedReaderOfItsReturnAddress) {
  // mov (%rsp), %rax; ret. Then jmp reader.
  Sample sample{{{"reader", "48 8b 04 24 c3"}, {"jumper", "e9 f6 ff ff ff"}}};
  EXPECT_TRUE(sample.planned().functions[1].reason.empty());
  sample.options.trace_function = [](const binary::Function& each) {
    return each.name == "jumper";
  };
  EXPECT_FALSE(sample.planned().functions[1].reason.empty());
}

TEST(Planner, LeavesTrampolinesAndRetpolinesAlone) {
  const Result result =
      Sample{{{"__restore_rt", "48 c7 c0 0f 00 00 00 0f 05"},
              {"__x86_indirect_thunk_rax", "e8 04 00 00 00 f3 90 eb fc 48 89 04 24 c3"}}}
          .planned();
  EXPECT_TRUE(result.plan.patches.empty());
  for (const Outcome& outcome : result.functions) EXPECT_EQ(outcome.state, State::kSkipped);
}

TEST(Planner, LeavesTheBuiltinsOfV8Alone) {
  const Result result =
      Sample{{{"f", kPlain}, {"Builtins_A", kPlain}, {"Builtins_B", kPlain}, {"g", kPlain}}}
          .planned();
  EXPECT_FALSE(touches(result, 7, 14));
  ASSERT_EQ(result.plan.redirectable.size(), 2);
  EXPECT_EQ(result.plan.redirectable[0].end, kText + 7);
  EXPECT_EQ(result.plan.redirectable[1].begin, kText + 21);
}

TEST(Planner, RefusesWhatItCannotPatch) {
  EXPECT_FALSE((Sample{{{"f", kPlain}}, EM_RISCV}.planned().plan.refusal.empty()));
  const Result relocated = Sample{{{"f", kPlain}}, EM_X86_64, DT_TEXTREL}.planned();
  EXPECT_TRUE(relocated.plan.refusal.empty() && relocated.plan.patches.empty());
  EXPECT_EQ(relocated.functions[0].state, State::kSkipped);
  EXPECT_THROW(std::ignore = (Sample{{{"f", kPlain}}, EM_X86_64, DT_NULL, 1}.planned()), Error);
}

TEST(Planner, WrapsTheLookUpOfUnwindTablesWhateverTheOptions) {
  // cmp $PT_GNU_EH_FRAME, %eax; ret
  const Result result = Sample{
      .pieces = {{"dl_iterate_phdr", kPlain}, {"f", "3d 50 e5 74 64 c3"}},
      .options = {}}.planned();
  EXPECT_TRUE(result.plan.guides_unwinder && result.plan.has_unwinder);
  EXPECT_TRUE(result.plan.probes.empty() && result.functions.empty());
  EXPECT_FALSE((Sample{{{"f", kPlain}}}.planned().plan.has_unwinder));
}

Result syscalls_of(std::string hex) {
  return Sample{.pieces = {{"", std::move(hex)}}, .options = {}}.planned();
}

TEST(Syscalls, ProbesAroundTheInstruction) {
  // mov $SYS_mmap, %eax; syscall; cmp $-4096, %rax; ret
  const Result result = syscalls_of("b8 09 00 00 00 0f 05 48 3d 00 f0 ff ff c3");
  EXPECT_TRUE(touches(result, 0, 5) && !touches(result, 5, 2) && touches(result, 7, 5));
}

TEST(Syscalls, FollowsTheNumberThroughRegistersAndLoops) {
  // mov $SYS_futex, %r9d; 1: mov %r9d, %eax; syscall; jne 1b; ret
  EXPECT_TRUE(syscalls_of("41 b9 ca 00 00 00 44 89 c8 0f 05 75 f9 c3").plan.patches.empty());
  // mov $SYS_futex, %eax; 1: syscall; mov %edi, %eax; jne 1b; ret
  EXPECT_FALSE(syscalls_of("b8 ca 00 00 00 0f 05 89 f8 75 fa c3").plan.patches.empty());
}

TEST(Syscalls, FindsThemInStrippedCodeThatIsPaddedWithZeros) {
  // ret; padding; mov $SYS_munmap, %eax; syscall; ret
  EXPECT_TRUE(touches(syscalls_of("c3 00 00 00 b8 0b 00 00 00 0f 05 c3"), 4, 5));
}

TEST(Syscalls, LeavesDataAlone) {
  for (const char* hex : {"b8 00 0f 05 00 c3", "00 01 02 03 04 0f 05 06 07 08 09 0a"}) {
    const Result result = syscalls_of(hex);
    EXPECT_TRUE(result.plan.patches.empty() && result.missed_syscalls.empty()) << hex;
  }
}

TEST(Syscalls, LeavesACancellationPointAlone) {
  // mov (%rdi), %eax; test %eax, %eax; jne 1f; mov %rsi, %rax; mov %rdx, %rdi; syscall; ret; 1: ud2
  const Result result = syscalls_of("8b 07 85 c0 75 09 48 89 f0 48 89 d7 0f 05 c3 0f 0b");
  EXPECT_TRUE(result.plan.patches.empty());
  ASSERT_EQ(result.missed_syscalls.size(), 1);
  EXPECT_TRUE(result.missed_syscalls[0].by_design);
}

TEST(Syscalls, NeedsNoStackAfterAThreadUnmapsIt) {
  // mov $SYS_munmap, %eax; syscall; mov $SYS_exit, %eax; syscall; hlt
  const Result result = syscalls_of("b8 0b 00 00 00 0f 05 b8 3c 00 00 00 0f 05 f4");
  EXPECT_TRUE(touches(result, 0, 5) && !touches(result, 5, 10));
  EXPECT_TRUE(result.missed_syscalls.empty());  // The probe before munmap records both.
}

}  // namespace
}  // namespace sonde::patch
