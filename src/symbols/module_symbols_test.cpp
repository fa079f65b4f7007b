#include "symbols/module_symbols.h"

#include <gtest/gtest.h>

#include <set>

#include "base/error.h"
#include "binary/module.h"
#include "symbols/workshop_test.h"

namespace sonde::symbols {
namespace {

constexpr const char* kSource = R"(volatile int sink;
static inline __attribute__((always_inline)) void helper(int x) {
  sink = x;
}
static __attribute__((noinline)) void work(int x) {
  helper(x);
}
int main(int count, char** words) {
  work(count);
  helper(VALUE);
  return words == 0;
}
)";

class Symbols : public Workshop {
 protected:
  void build(const std::string& compiler = "cc", const std::string& flags = "-Wl,--build-id") {
    write("a.c", kSource);
    run(compiler + " -g -O1 -DVALUE=1 a.c -o app " + flags);
    const binary::Module module(open_to_read(path("app")), "app");
    for (const binary::Symbol& symbol : module.symbols()) {
      if (symbol.name == "main") main_ = {symbol.address, symbol.address + symbol.size};
      if (symbol.name == "work" || symbol.name == "_ZL4worki") work_ = symbol.address;
    }
  }

  [[nodiscard]] ModuleIdentity app() const {
    return identify(open_to_read(path("app")), path("app"));
  }

  ModuleSymbols open(const ModuleIdentity& module, std::vector<std::string> given = {}) {
    search_ = DebugSearch(std::move(given), path("system"));
    return {module, search_};
  }

  void expect_names(ModuleSymbols& symbols) const {
    EXPECT_TRUE(symbols.has_names());
    const FunctionSymbol function = symbols.function_at(work_ + 1).value_or(FunctionSymbol{});
    EXPECT_NE(function.symbol.find("work"), std::string::npos);
    EXPECT_EQ(function.address, work_);
    EXPECT_FALSE(symbols.function_at(main_.end + 0x100000));
  }

  void expect_everything(ModuleSymbols symbols) const {
    expect_names(symbols);
    EXPECT_EQ(symbols.line_of_function(work_), (SourcePosition{path("a.c"), 5}));
    std::set<uint32_t> lines;
    for (LinkAddress at = main_.begin + 1; at <= main_.end; at = at + 1) {
      lines.insert(symbols.line_of_call(at).value_or(SourcePosition{}).line);
    }
    EXPECT_TRUE(lines.contains(9) && lines.contains(3) && !lines.contains(6));
    const std::vector<InlinedCopy> copies = symbols.inlined_copies(NamePattern("helper"));
    ASSERT_FALSE(copies.empty());
    EXPECT_EQ(describe(copies), "inlined into main (a.c:10) and work (a.c:6)");
    EXPECT_TRUE(symbols.inlined_copies(NamePattern("work")).empty());
    EXPECT_TRUE(symbols.refusals().empty());
  }

  void expect_refusal(ModuleSymbols symbols, const std::string& file, const char* reason) const {
    EXPECT_FALSE(symbols.line_of_function(work_));
    ASSERT_EQ(symbols.refusals().size(), 1U);
    EXPECT_EQ(symbols.refusals()[0].path, path(file));
    EXPECT_NE(symbols.refusals()[0].reason.find(reason), std::string::npos)
        << symbols.refusals()[0].reason;
  }

  DebugSearch search_;
  LinkRange main_;
  LinkAddress work_;
};

TEST_F(Symbols, ReadsWhatGccWrites) {
  for (const char* flags : {"-gdwarf-4", "-gdwarf-5 -gz", "-flto", "-gsplit-dwarf", "-xc++"}) {
    SCOPED_TRACE(flags);
    build(std::string("gcc ") + flags);
    expect_everything(open(app()));
  }
}

TEST_F(Symbols, ReadsWhatClangWrites) {
  if (!has_tool("clang")) GTEST_SKIP() << "needs clang";
  for (const char* flags : {"-gdwarf-4", "-gdwarf-5 -ffunction-sections", "-xc++"}) {
    SCOPED_TRACE(flags);
    build(std::string("clang ") + flags);
    expect_everything(open(app()));
  }
}

TEST_F(Symbols, FindsAnInlinedFunctionByItsScope) {
  write("a.cpp", R"(volatile int sink;
namespace outer { namespace { struct Box { static void put(int x) { sink = x; } }; } }
int main(int count, char**) { outer::Box::put(count); })");
  run("c++ -g -O2 a.cpp -o app");
  EXPECT_EQ(open(app()).inlined_copies(NamePattern("outer::Box::put")).size(), 1U);
  EXPECT_EQ(open(app()).inlined_copies(NamePattern("other::Box::put")).size(), 0U);
}

TEST_F(Symbols, FollowsADebugLinkIfItsChecksumHolds) {
  build("cc", "-Wl,--build-id=none");
  run("objcopy --only-keep-debug app app.dbg && objcopy -S --add-gnu-debuglink=app.dbg app");
  expect_everything(open(app()));
  run("mkdir .debug && mv app.dbg .debug");
  expect_everything(open(app()));
  run("echo >> .debug/app.dbg");
  expect_refusal(open(app()), ".debug/app.dbg", "checksum");
  run("mkfifo app.dbg && echo text > .debug/app.dbg");
  expect_refusal(open(app()), ".debug/app.dbg", "ELF");
}

TEST_F(Symbols, LooksInTheBuildIdFolder) {
  build("cc", "-Wl,--build-id=0xabcdef01");
  const std::string file = "system/.build-id/ab/cdef01.debug";
  run("mkdir -p system/.build-id/ab && objcopy --only-keep-debug app " + file + " && strip app");
  expect_everything(open(app()));
  run("cc -g -DVALUE=2 a.c -Wl,--build-id=0x12345678 -o " + file);
  expect_refusal(open(app()), file, "its build id is 12345678");
}

TEST_F(Symbols, TakesGivenFilesOfAnyName) {
  build();
  run("mkdir -p root/deep && cp app root/deep/other && strip app && ln -s .. root/loop");
  EXPECT_FALSE(open(app()).has_names());
  expect_everything(open(app(), {path("root/")}));
  EXPECT_TRUE(search_.unused().empty());
  const ModuleIdentity traced = app();
  run("rm app");
  expect_everything(open(traced, {path("root/deep/other")}));
  EXPECT_THROW(DebugSearch({path("absent")}), UsageError);
}

TEST_F(Symbols, MatchesACopyWithoutABuildIdByItsCode) {
  build("cc", "-Wl,--build-id=none");
  run("mkdir copies && cp app copies && strip app");
  expect_everything(open(app(), {path("copies")}));
  run("cc -g -O1 -DVALUE=2 a.c -Wl,--build-id=none -o copies/app");
  expect_refusal(open(app(), {path("copies")}), "copies/app", "code");
}

TEST_F(Symbols, RefusesABinaryThatHasChanged) {
  for (const std::string flags : {"-Wl,--build-id", "-Wl,--build-id=none"}) {
    build("cc", flags);
    const ModuleIdentity traced = app();
    run("cc -g -O1 -DVALUE=2 a.c -o app " + flags + " && touch -d tomorrow app");
    EXPECT_FALSE(open(traced).function_at(work_));
    expect_refusal(open(traced), "app", "changed");
  }
}

TEST_F(Symbols, UnpacksMiniDebugInfo) {
  if (!has_tool("xz")) GTEST_SKIP() << "needs xz";
  build();
  run("objcopy --only-keep-debug app mini && strip -g mini && xz mini && strip -o bare app");
  run("objcopy --add-section .gnu_debugdata=mini.xz bare app");
  ModuleSymbols symbols = open(app());
  expect_names(symbols);
  run("truncate -s -40 mini.xz && objcopy --add-section .gnu_debugdata=mini.xz bare app");
  expect_refusal(open(app()), "app", "MiniDebugInfo");
}

TEST_F(Symbols, JoinsWhatDwzSplit) {
  if (!has_tool("dwz")) GTEST_SKIP() << "needs dwz";
  build("gcc");
  run("cp app twin && dwz -m shared app twin");
  expect_everything(open(app()));
  run("mkdir moved && mv shared moved/other && cp twin shared");
  expect_refusal(open(app()), "app", "shared");
  expect_everything(open(app(), {path("moved")}));
}

}  // namespace
}  // namespace sonde::symbols
