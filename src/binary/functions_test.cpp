// The test's own executable is the sample.
#include "binary/functions.h"

#include <elf.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <cstring>
#include <stdexcept>

#include "base/error.h"

extern "C" {
[[gnu::noinline, gnu::used]] int sample(int (*callback)()) {
  try {
    return callback() + 1;
  } catch (const std::range_error&) {
    return 0;
  }
}
[[gnu::alias("sample")]] int _sample_alias(int (*callback)());
}

namespace sonde::binary {
namespace {

const Module& self() {
  static const Module module(open_to_read("/proc/self/exe"), "self");
  return module;
}

const Function& named(const FunctionList& list, std::string_view name) {
  const auto found = std::ranges::find(list.functions, name, &Function::name);
  if (found == list.functions.end()) fail("no function is named {}", name);
  return *found;
}

Module without_sections() {
  std::vector<uint8_t> bytes(self().file().begin(), self().file().end());
  Elf64_Ehdr header;
  std::memcpy(&header, bytes.data(), sizeof header);
  header.e_shoff = header.e_shnum = header.e_shstrndx = 0;
  std::memcpy(bytes.data(), &header, sizeof header);
  return {std::move(bytes), "stripped"};
}

bool imports(const Module& module, std::string_view name) {
  const std::vector<ImportSlot> slots = module.relocations().imports;
  return std::ranges::find(slots, name, &ImportSlot::name) != slots.end();
}

TEST(Module, ReadsHeadersWithOrWithoutSections) {
  const Module stripped = without_sections();
  for (const Module* module : {&self(), &stripped}) {
    EXPECT_TRUE(module->is_program());
    EXPECT_TRUE(module->interpreter().starts_with("/lib"));
    EXPECT_EQ(module->build_id().size(), 40);
    EXPECT_TRUE(imports(*module, "__libc_start_main"));
    EXPECT_EQ(module->has_symbol_table(), module == &self());
  }
}

TEST(Module, RefusesWhatIsNotElf) {
  EXPECT_THROW(Module(std::vector<uint8_t>(), "empty"), Error);
  EXPECT_THROW(Module(std::vector<uint8_t>(100, '#'), "script"), Error);
  const Bytes start = self().file().first(sizeof(Elf64_Ehdr) + 10);
  EXPECT_THROW(Module({start.begin(), start.end()}, "cut off"), Error);
}

TEST(Functions, MergesAliasesUnderTheBestName) {
  const FunctionList list = find_functions(self());
  EXPECT_EQ(named(list, "sample").aliases, std::vector<std::string_view>{"_sample_alias"});
}

TEST(Functions, GivesColdPartsToTheirOwners) {
  const FunctionList list = find_functions(self());
  for (const Symbol& symbol : list.symbols) {
    if (!symbol.name.ends_with(".cold")) continue;
    const Function* owner = list.function_at(symbol.address);
    ASSERT_NE(owner, nullptr) << symbol.name;
    EXPECT_NE(owner->range.begin, symbol.address) << symbol.name;
  }
}

TEST(Functions, FindsThemByUnwindTablesAndNamesThemFromElsewhere) {
  const FunctionList full = find_functions(self());
  const LinkRange range = named(full, "sample").range;
  const Module stripped = without_sections();
  const FunctionList bare = find_functions(stripped);
  ASSERT_NE(bare.function_at(range.begin), nullptr);
  EXPECT_EQ(bare.function_at(range.begin)->range, range);
  EXPECT_EQ(bare.function_at(range.begin)->name, "");
  EXPECT_EQ(named(find_functions(stripped, self().symbols()), "sample").range, range);
}

TEST(Frames, FindsLandingPads) {
  const FunctionList list = find_functions(self());
  const Function& function = named(list, "sample");
  const Frame* frame = list.frames.at(function.range.begin);
  ASSERT_NE(frame, nullptr);
  const std::vector<Landing> landings = read_landings(self(), *frame);
  ASSERT_FALSE(landings.empty());
  EXPECT_EQ(list.function_at(landings[0].pad), &function);
  EXPECT_TRUE(list.frames.as_called(list.frames.row_at(*frame, function.range.begin)));
  EXPECT_FALSE(list.frames.as_called(list.frames.row_at(*frame, landings[0].range.begin)));
}

}  // namespace
}  // namespace sonde::binary
