#include "record/module_planner.h"

#include <gtest/gtest.h>

#include <algorithm>

#include "symbols/workshop_test.h"

namespace sonde::record {
namespace {

using Role = capture::ModuleFile::Role;

TEST(Selection, NamesALibraryInManyWays) {
  for (const char* pattern : {"libz", "z", "libz.so", "libz.so.1", "libz*", "/usr/*/libz.so*"}) {
    EXPECT_TRUE(names_library(pattern, "/usr/lib/libz.so.1.2.13")) << pattern;
  }
  EXPECT_TRUE(names_library("libc.so.6", "/lib/libc-2.31.so"));
  EXPECT_TRUE(names_library("glib-2.0", "/lib/libglib-2.0.so.0"));
  for (const char* pattern : {"libc", "c", "libcrypto.so.1", "/opt/libcrypto.so.3", ""}) {
    EXPECT_FALSE(names_library(pattern, "/usr/lib/libcrypto.so.3")) << pattern;
  }
}

TEST(Selection, KnowsTheUsersLibraries) {
  for (const char* path : {"/home/a/libx.so", "/usr/local/lib/libx.so", "/opt/libcore.so",
                           "/library/libx.so", "/opt/libc-client.so"}) {
    EXPECT_TRUE(is_users_library(path)) << path;
  }
  for (const char* path : {"/lib64/libx.so", "/usr/lib/x/libx.so", "/opt/lib/libstdc++.so.6.0.30",
                           "/opt/libc-2.31.so", "/opt/libclang_rt.asan-x86_64.so", "[vdso]"}) {
    EXPECT_FALSE(is_users_library(path)) << path;
  }
}

class Planning : public symbols::Workshop {
 protected:
  void SetUp() override {
    Workshop::SetUp();
    write("lib.c", R"(int puts(const char*); int hook(void);
int own(void) { return puts("a") + 1; }
int entry(void) { return own() + hook() + 1; })");
    write("app.c", R"(int entry(void); volatile int sink;
static inline __attribute__((always_inline)) void tiny(void) { sink = 1; }
int hook(void) { tiny(); return 2; }
int main(void) { return entry() + 1; })");
    run("cc -shared -fPIC lib.c -o libx.so && cc -g app.c -o app -L. -lx");
  }

  std::shared_ptr<const capture::PlannedModule> plan(ModulePlanner& planner, const char* name,
                                                     Role role = Role::kProgram,
                                                     trace::ModuleId program = 0) {
    return planner.plan({role, path(name), open_to_read(path(name)), program});
  }

  static size_t imports(const capture::PlannedModule& module) {
    return std::ranges::count_if(module.plan.probes,
                                 [](const abi::Probe& probe) { return probe.import != 0; });
  }

  trace::Writer writer_{[](Bytes) {}};
};

TEST_F(Planning, PlansAFileOnceUntilItChanges) {
  ModulePlanner planner({}, writer_);
  const auto first = plan(planner, "app");
  EXPECT_EQ(plan(planner, "app"), first);
  run("touch -d tomorrow app");
  EXPECT_EQ(plan(planner, "app")->id, first->id + 1);
}

TEST_F(Planning, LeavesCallsWithinTracedCodeToTheCallee) {
  run("echo 'int main(void) { return 0; }' | cc -xc - -o other && cp app twin");
  ModulePlanner planner({.only = {"own", "hook", "puts"}}, writer_);
  const auto library = plan(planner, "libx.so", Role::kLibrary, plan(planner, "app")->id);
  EXPECT_EQ(imports(*library), 1U);  // puts
  EXPECT_EQ(plan(planner, "libx.so", Role::kLibrary, plan(planner, "twin")->id), library);
  EXPECT_EQ(imports(*plan(planner, "libx.so", Role::kLibrary, plan(planner, "other")->id)), 2U);
}

TEST_F(Planning, FollowsTheLayers) {
  LayerSet layers;
  layers.add(Layer::kUser);
  ModulePlanner planner({.layers = layers, .only = {"main", "hook", "entry"}, .skip = {"h*"}},
                        writer_);
  EXPECT_EQ(plan(planner, "app")->plan.probes.size(), 1U);
  EXPECT_TRUE(plan(planner, "libx.so", Role::kLibrary)->plan.probes.empty());
  const PlanningSummary summary = planner.finish();
  EXPECT_EQ(summary.traced, 1U);
  EXPECT_GT(summary.found, 2U);
}

TEST_F(Planning, ExplainsPatternsThatMatchedNothing) {
  ModulePlanner planner({.only = {"tiny", "mian", "hook"}, .inside = {"liby"}}, writer_);
  plan(planner, "libx.so", Role::kLibrary, plan(planner, "app")->id);
  run("rm app");
  const std::vector<trace::Note> warnings = planner.finish().warnings;
  ASSERT_EQ(warnings.size(), 3U);
  EXPECT_EQ(warnings[0].reason, "it was inlined into hook (app.c:3)");
  EXPECT_EQ(warnings[1].remedy, "did you mean --only main?");
  EXPECT_EQ(warnings[2].remedy, "did you mean --inside libx?");
}

TEST_F(Planning, NamesAStrippedProgramFromItsCopy) {
  run("mkdir copies && strip -o bare app && mv app copies");
  ModulePlanner without({.only = {"main"}}, writer_);
  EXPECT_TRUE(plan(without, "bare")->plan.probes.empty());
  EXPECT_EQ(without.finish().warnings.at(0).reason, "bare is stripped and has no function names");

  ModulePlanner with({.only = {"main"}, .symbols = {path("copies")}}, writer_);
  EXPECT_EQ(plan(with, "bare")->plan.probes.size(), 1U);
  EXPECT_TRUE(with.finish().warnings.empty());
}

}  // namespace
}  // namespace sonde::record
