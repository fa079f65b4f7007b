#include "report/report.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <csignal>

#include "base/duration.h"
#include "report/capture_test.h"
#include "report/layout.h"
#include "trace/script_test.h"

namespace sonde::report {
namespace {

using analyze::Filter;
using analyze::Model;
using analyze::Scope;
using trace::repeated;
using trace::Script;

#define EXPECT_HAS(text, part) \
  EXPECT_TRUE((text).find(part) != std::string::npos) << (text).substr(0, 4000)

std::string report(const Model& model, View view = {}, const Filter& filter = {}) {
  return captured([&](Output& out) { print_report(out, Scope(model, filter), view, {}); });
}
std::string tree(const Model& model, View view = {}, const TreeOptions& options = {}) {
  return captured([&](Output& out) { print_tree(out, Scope(model, {}), view, options); });
}
std::string flow(const Model& model, View view = {}, const Filter& filter = {},
                 const FlowOptions& options = {}) {
  return captured([&](Output& out) { print_flow(out, Scope(model, filter), view, options); });
}
std::string info(const Model& model, View view = {}) {
  return captured([&](Output& out) { print_info(out, Scope(model, {}), view); });
}

size_t widest_line(std::string_view text) {
  size_t widest = 0;
  for (const std::string_view line : split(text, '\n')) widest = std::max(widest, width_of(line));
  return widest;
}

constexpr std::string_view kRow =
    "put_rows{ 100 lib:fwrite{ 500 sys:write{ 3300 kernel:page_alloc! 3500 =4096,out.ppm,4096 } "
    "100 } 100 }";

TEST(Report, HasATablePerLayer) {
  const Model model(Script("400").add(kRow).add("tracer:wait{ 2000 }").open());
  EXPECT_EQ(report(model), R"(./app: 10.0 µs, 1 thread

largest costs: functions with their library, system call and kernel time, less preemption
  NAME      SPENT IN         COST       %
  put_rows  89% write ×1  7.60 µs  100.0%

user: 200 ns, 2.0% of the time
  NAME        CALLS     SELF       %    TOTAL     MEAN      P99      MAX
  put_rows        1   200 ns  100.0%  7.60 µs  7.60 µs  7.60 µs  7.60 µs

library: 600 ns, 6.0% of the time
  NAME        CALLS     SELF       %    TOTAL     MEAN      P99      MAX
  fwrite          1   600 ns  100.0%  7.40 µs  7.40 µs  7.40 µs  7.40 µs

syscall: 6.80 µs, 68.0% of the time
  NAME        CALLS     SELF       %    TOTAL     MEAN      P99      MAX
  write           1  6.80 µs  100.0%  6.80 µs  6.80 µs  6.80 µs  6.80 µs

kernel: 0 ns, 0.0% of the time
  NAME        CALLS     SELF       %    TOTAL     MEAN      P99      MAX
  page_alloc      1        -       -        -        -        -        -

4 calls in 10.0 µs
In no layer: 400 ns (4.0%) outside any traced call, and 2.00 µs (20.0%) of sonde's own pauses
Times include sonde's probes, whose cost was not measured
)");
  EXPECT_HAS(
      report(model, {Format::kJson}),
      R"({"layer": "library", "name": "fwrite", "calls": 1, "total_ns": 7400, "self_ns": 600, )"
      R"("mean_ns": 7400, "min_ns": 7400, "p50_ns": 7400, "p99_ns": 7400, "p999_ns": 7400, )"
      R"("max_ns": 7400, )"
      R"("parents": [{"layer": "user", "name": "put_rows", "calls": 1}]})");
}

TEST(Report, MakesLayerSharesAddUp) {
  const std::string text =
      report(Model(Script("f{ 1 lib:g{ 1 sys:h{ 1 } } }").open()), {}, {.function = "f"});
  EXPECT_HAS(text, "33.4%");
}

TEST(Report, MarksUnknownTimes) {
  const Model model(Script("main{ f{ 5 }untimed }").open());
  EXPECT_HAS(report(model), "Their time is unknown");
  EXPECT_HAS(report(model, {Format::kJson}), R"("max_ns": null, "untimed_calls": 1)");
  EXPECT_HAS(flow(model, {Format::kJson}), R"("duration_ns": null, "ending": "untimed")");
}

TEST(Report, MarksWhatTheClockCannotResolve) {
  Script script("main{ " + repeated("f{ } f{ 10 } 50", 10) + "}");
  script.writer.add(trace::Clock{.resolution_ns = 10});
  const Model model(script.open());
  EXPECT_HAS(report(model), "~100 ns  <10 ns");
  EXPECT_HAS(tree(model), "~100 ns");
  EXPECT_HAS(report(model, {Format::kJson}), R"("total_ns self_ns mean_ns min_ns p50_ns")");
}

TEST(Tree, PutsWhatIsInNoFunctionLast) {
  const std::string text = tree(Model(Script("sys:mmap{ 90 } main{ 10 }").open()));
  EXPECT_LT(text.find("main"), text.find("(in no function"));
  EXPECT_HAS(text, "└ mmap");
}

TEST(Report, ShowsWhereTheProgramDied) {
  const Model model(
      trace::open_bytes(Script("main{ f{ f{ sys:kill{ 1").finish({.wait_status = SIGSEGV})));
  for (const std::string& text : {report(model), info(model)}) {
    EXPECT_HAS(text,
               "Killed by SIGSEGV: thread 1 (t1) was in, innermost first:\n"
               "  syscall  kill\n  user     f ×2\n  user     main\n");
  }
}

TEST(Flow, ShowsOneCall) {
  const Model model(Script(repeated(kRow, 3)).open());
  EXPECT_HAS(flow(model, {}, {.function = "put_rows"}, {.call = 2}), R"(
call 2 of 3, in thread 1 (t1), at 0.008 ms
   +0.0 µs  user     put_rows                           7.60 µs
   +0.1 µs  library  └ fwrite                           7.40 µs
   +0.6 µs  syscall    └ write(out.ppm, 4096) = 4096    6.80 µs
   +3.9 µs  kernel       └ page_alloc
)");
}

TEST(Flow, FoldsRepeatsAndGroupsButNotWhatDiffers) {
  const std::string round = "a{ 10 } " + repeated("b{ c{ 10 } }", 3) + "sys:read{ 10 =-11,in,8 }";
  const Model model(Script("main{ " + repeated(round, 1000) + "sys:read{ 10 =0,in,8 } }").open());
  EXPECT_HAS(flow(model), R"(
thread 1 (t1)
   +0.0 µs  user     main                               50.0 µs
                     ┌ ×1,000
   +0.0 µs  user     │ └ a                              10.0 µs
   +0.0 µs  user     │ └ b ×3                           30.0 µs
   +0.0 µs  user     │   └ c                            30.0 µs
   +0.0 µs  syscall  │ └ read(in, 8) = -1 EAGAIN        10.0 µs
  +50.0 µs  syscall  └ read(in, 8) = 0                    10 ns

× Repeats are folded. Their times are sums.
)");
  const std::string csv = flow(model, {Format::kCsv});
  EXPECT_EQ(std::ranges::count(csv, '\n'), 8003);
}

TEST(Text, SaysWhatItLeftOut) {
  std::string words = "main{ 100000";
  for (int index = 0; index < 3000; ++index) words += fmt::format(" f{}{{ 1 }}", index);
  const Model model(Script(words).open());
  EXPECT_HAS(report(model), "… 2,986 more (--all)");
  EXPECT_HAS(tree(model), "└ … 3,000 more");
  EXPECT_HAS(flow(model), "The flow goes on");
  for (const View view : {View{.all = true}, View{Format::kJson}, View{Format::kCsv}}) {
    for (const std::string& text : {report(model, view), tree(model, view), flow(model, view)}) {
      EXPECT_HAS(text, "f2999");
    }
  }
}

TEST(Caveats, AreInEveryAnswer) {
  Script script("main{ 1 }");
  script.writer.add(trace::LayerState{Layer::kKernel, false, "not allowed", "use sudo"});
  script.writer.add(trace::Note{.what = "a setuid child"});
  script.writer.add(trace::Loss{Layer::kSyscall, 42});
  script.module.functions.push_back(
      {.symbol = "tiny", .state = trace::Function::State::kSkipped, .reason = "too short"});
  const Model model(script.open());
  testing::internal::CaptureStderr();
  tree(model, {Format::kCsv});
  for (const std::string& text : {testing::internal::GetCapturedStderr(), report(model),
                                  tree(model), flow(model), info(model)}) {
    for (const char* part : {"use sudo", "a setuid child", "42 events", " skipped"})
      EXPECT_HAS(text, part);
  }
  const View json{Format::kJson};
  for (const std::string& text :
       {report(model, json), tree(model, json), flow(model, json), info(model, json)}) {
    for (const char* part :
         {"use sudo", "a setuid child", R"("lost_events": 42)", R"("skipped_functions": 1)"}) {
      EXPECT_HAS(text, part);
    }
  }
  EXPECT_HAS(info(model, json), R"("skipped": [{"name": "tiny", "reason": "too short")");
}

TEST(Names, StayText) {
  const Model model(Script("lib:=\x1b[2J\"\xff,\xc2\x9b\xc3\xa9{ 1 }").open());
  for (const std::string& text : {report(model), tree(model), flow(model)}) {
    EXPECT_HAS(text, R"(=\x1b[2J"\xff,\xc2\x9bé)");
  }
  EXPECT_HAS(tree(model, {Format::kJson}), R"("=\u001b[2J\"\ufffd,\u009bé")");
  EXPECT_HAS(tree(model, {Format::kCsv}), R"(,"'=\x1b[2J""\xff,\xc2\x9bé",)");
}

TEST(Names, GiveWayToThePage) {
  EXPECT_EQ(elide("Box<std::string>::get(int, long) const", 32), "Box<std::string>::get(…) const");
  EXPECT_EQ(elide("Box<std::string>::get(int, long) const", 20), "Box<…>::get(…) const");
  const Model model(Script(repeated(std::string(300, 'x') + "{ 1", 40)).open());
  for (const std::string& text : {report(model), tree(model), flow(model), info(model)}) {
    EXPECT_LE(widest_line(text), kPageWidth) << text;
  }
}

TEST(Depth, IsUnlimited) {
  const Model model(
      Script(repeated("f{ 1", 100'000) + "leaf{ 1 } " + repeated("}", 100'000)).open());
  EXPECT_HAS(report(model), "100,000");
  EXPECT_HAS(tree(model), "deeper than 48");
  EXPECT_HAS(tree(model, {.all = true}), "[100000] leaf");
  EXPECT_HAS(tree(model, {Format::kJson}), R"("id": 100001, "parent": 100000)");
  EXPECT_HAS(tree(model, {Format::kCsv}, {.callers = true}), "2,1,user,f,99999,");
  EXPECT_HAS(flow(model, {.all = true}), "[100000] leaf");
  EXPECT_HAS(flow(model, {Format::kCsv}), "\n1,user,f,1,1,100000,");
}

TEST(Times, AreReadAndWrittenWithUnits) {
  for (const char* text : {"500us", "500µs", "0.5 ms", "5e5ns"})
    EXPECT_EQ(parse_duration(text).count(), 500'000);
  for (const char* text : {"", "5", "ms", "-1s", "1e30s", "nans", "1 parsec"}) {
    EXPECT_THROW(parse_duration(text), UsageError) << text;
  }
  EXPECT_EQ(format_duration(999), "999 ns");
  EXPECT_EQ(format_duration(999'600), "1.00 ms");
  EXPECT_EQ(format_duration(4'000'000'000'000), "4000 s");
}

}  // namespace
}  // namespace sonde::report
