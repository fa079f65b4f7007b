#include <gtest/gtest.h>

#include <random>

#include "analyze/flow.h"
#include "analyze/profile.h"
#include "analyze/region_times.h"
#include "analyze/tree_walk.h"
#include "trace/script_test.h"

namespace sonde::analyze {
namespace {

using trace::repeated;

Model model_of(std::string_view words, trace::Clock clock = {}) {
  trace::Script script(words);
  script.writer.add(clock);
  return Model(script.open());
}

struct Report : Profile {
  explicit Report(const Model& model, const Filter& filter = {}) {
    make_profiles(Scope(model, filter), [&](const Profile& one) { Profile::operator=(one); });
    uint64_t self = 0;
    for (const uint64_t layer : layers) self += layer;
    EXPECT_EQ(self + times.outside + times.tracer + times.probes, times.wall);
    for (const Row& row : rows) named[model.callee(row.callee).name] = row;
  }

  std::map<std::string, Row> named;
};

TEST(Probes, AreTakenOutOfFunctionsButNotOfEventsOrTwiceOfATailCall) {
  const Model model =
      model_of("9 main{ 15 f{ 25 g^f{ 35 sys:read{ 7 } tracer:wait{ 50 } } } 15 h{ 20 }unwind 10 }",
               {.probe_ns = 4});
  Report report(model);
  EXPECT_EQ(report.named["read"].self, 7);
  EXPECT_EQ(report.named["g"].self, 31);
  EXPECT_EQ(report.named["f"].self, 21);
  EXPECT_EQ(report.named["h"].self, 18);
  EXPECT_EQ(report.named["main"].self, 30);
  EXPECT_EQ(report.named["main"].total, 107);
  EXPECT_EQ(report.times.probes, 24);
  EXPECT_EQ(Report(model, {.raw = true}).named["main"].total, 127);
  EXPECT_EQ(Report(model, {.from = Nanos(30), .to = Nanos(170)}).times.wall, 140);
}

TEST(Probes, LeaveSumsUnbiasedOnAClockWithLongSteps) {
  constexpr int kCalls = 20'000;
  std::mt19937 random(1);
  std::string words = "main{ ";
  uint64_t now = 0;
  const auto pass = [&](uint64_t ticks) {
    words += std::to_string((now + ticks) / 10 * 10 - now / 10 * 10);
    now += ticks;
  };
  for (int call = 0; call < kCalls; ++call) {
    pass(7 + 10 + random() % 11);
    words += " leaf{ ";
    pass(7 + 1);
    words += " } ";
  }
  Report report(model_of(words + "}", {.resolution_ns = 10, .probe_ns = 7}));
  // To stop each call at zero would give 2.4 for each.
  EXPECT_NEAR(report.named["leaf"].self, kCalls, kCalls * 0.1);
  EXPECT_NEAR(report.named["main"].total, 16 * kCalls, kCalls * 0.1);
}

TEST(Probes, AreNotAllPaidByTheOneSlowCall) {
  Report report(
      model_of("main{ " + repeated("f{ 2 } 20", 5000) + "f{ 100000 } }", {.probe_ns = 5}));
  EXPECT_NEAR(report.named["f"].distribution.value_or(Distribution()).max, 100'000, 25);
  EXPECT_NEAR(report.named["main"].self, 5000 * 12, 50);
}

TEST(Focus, HasAHistogramAndTheRhythmOfEachThread) {
  const Model model = model_of("f{ 10 } 90 f{ f{ 12 } } 118 f{ 700 } #2 5000 f{ 10 } 60 f{ 10 }");
  const Focus focus = Report(model, {.function = "f"}).named["f"].focus.value_or(Focus());
  EXPECT_EQ(focus.rhythm.value_or(calls::Rhythm()).period, 100);
  EXPECT_EQ(focus.rhythm.value_or(calls::Rhythm()).jitter(), 30);
  std::string bins;
  for (const HistogramBin& bin : focus.histogram) {
    bins += fmt::format("{}-{}:{} ", bin.from_ns, bin.below_ns, bin.calls);
  }
  EXPECT_EQ(bins, "10-20:5 500-1000:1 ");
}

TEST(Costs, GoToTheNearestUserFunction) {
  Report report(model_of(
      "main{ 1 nap{ 2 lib:usleep{ 3 kernel:sched:blocked{ 40 } } } lib:qsort{ 5 less{ 7 } } }"));
  EXPECT_EQ(report.named["nap"].cost, 45);
  EXPECT_EQ(report.named["main"].cost, 6);
  EXPECT_EQ(report.named["less"].cost, 7);
}

// The region is started along two paths. The worker runs a task at the second one's last barrier.
constexpr std::string_view kTeam = R"(
    #1 a{ s{ lib:__kmpc_fork_call{ .omp_outlined.{ 10 lib:__kmpc_barrier{ 20 } 5 } 5 } } }
       b{ s{ lib:__kmpc_fork_call{ .omp_outlined.{ 30 } } } }
    #2 .omp_outlined.{ 30 lib:__kmpc_barrier{ } 10 } 1 .omp_outlined.{ 9 } 2 task{ 6 } 100)";

TEST(OpenMp, PutsAWorkersShareBelowThePathThatStartedIt) {
  const Model model = model_of(kTeam);
  const Scope scope(model, {});
  std::string text;
  make_call_trees(scope, [&](const CallTree& tree) {
    walk_tree(scope, tree, {.most_depth = 4}, [&](const TreeLine& line) {
      text += fmt::format("{}{} {} {}, ", line.weight.is_sum() ? "+" : "",
                          model.callee(line.callee).name, line.weight.calls, line.weight.total);
    });
  });
  EXPECT_EQ(text,
            "+a 1 80, +s 1 80, +__kmpc_fork_call 1 80, +s::omp_region_0 2 75, + 2 20, "
            "+b 1 39, +s 1 39, +__kmpc_fork_call 1 39, +s::omp_region_0 2 39, task 1 6, ");
  Report report(model);
  EXPECT_EQ(report.named["a"].total, 40);
  ASSERT_EQ(report.named["s::omp_region_0"].parents.size(), 1);
  EXPECT_EQ(report.named["s::omp_region_0"].parents[0].calls, 4);
}

TEST(OpenMp, ShowsTheTeamInTheFlowOfOneCall) {
  const Model model = model_of(kTeam);
  const Scope scope(model, {.function = "b"});
  std::string text;
  play_flow(scope, find_call(scope, 1).place, SIZE_MAX, [&](const FlowEvent& event) {
    if (event.thread->tid == 2 && event.ticks > 0) {
      text += fmt::format("{} {} {}, ", event.depth, model.callee(event.callee).name, event.ticks);
    }
    return true;
  });
  EXPECT_EQ(text, "0 s 9, 1 __kmpc_fork_call 9, 2 s::omp_region_0 9, ");
}

TEST(OpenMp, TellsWorkFromWaiting) {
  const Model model = model_of(kTeam);
  const std::vector<RegionTimes> regions = region_times(Scope(model, {}));
  ASSERT_EQ(regions.size(), 1);
  EXPECT_EQ(regions[0].wall, 70);
  ASSERT_EQ(regions[0].team.size(), 2);
  EXPECT_EQ(regions[0].team[0].work, 45);
  EXPECT_EQ(regions[0].team[0].barrier, 25);
  EXPECT_EQ(regions[0].team[1].work, 55);
  EXPECT_EQ(regions[0].team[1].barrier, 14);
}

}  // namespace
}  // namespace sonde::analyze
