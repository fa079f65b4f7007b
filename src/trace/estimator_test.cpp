#include <gtest/gtest.h>

#include <random>

#include "trace/script_test.h"

namespace sonde::trace {
namespace {

// The self time of each site, and under "" the sum of all deltas.
std::map<std::string, uint64_t> self_times(const std::string& words, Clock clock = {}) {
  Script script(words);
  clock.timing = Timing::kAdaptive;
  script.writer.add(clock);
  const Reader reader = script.open();
  std::map<std::string, uint64_t> times;
  std::vector<std::string> stack{"outside"};
  Columns columns;
  for (const EventChunk& chunk : reader.contents().threads.at(0).chunks) {
    reader.load(chunk, Reader::Need::kAll, columns);
    for (EventCursor cursor(columns); !cursor.done();) {
      const Event event = cursor.next();
      times[stack.back()] += event.delta;
      times[""] += event.delta;
      if (event.op == Op::kExit) stack.pop_back();
      if (event.op != Op::kEnterWide) continue;
      const Site& site = reader.contents().sites.at(event.site);
      stack.push_back(site.function ? reader.contents().function(*site.function).symbol
                                    : site.name);
    }
  }
  return times;
}

const std::string kSample = repeated("5 a{ 10 } 5 b{ 100 }", 4);
const std::string kGap = repeated("5 ?a{ 10 ?} 5 ?b{ 100 ?}", 50);

TEST(Estimator, SharesAGapOutAsTheSamplesDo) {
  auto times = self_times("main{ " + repeated(kSample + kGap, 3) + "5 }");
  EXPECT_NEAR(times["a"], 3 * 54 * 10, 3);
  EXPECT_NEAR(times["b"], 3 * 54 * 100, 3);
}

TEST(Estimator, LearnsFromOtherChunks) {
  auto times = self_times("main{ " + kGap + "5 c{ } | " + kSample + "5 ?a{ 10 ?} 5 }");
  EXPECT_NEAR(times["b"], 54 * 100, 3);
}

TEST(Estimator, GivesARareLongCallToTheNearestTimedOne) {
  auto times = self_times("main{ step{ " + kSample + kGap + "5 ?a{ 9000000 ?} " + kGap + "5 } 7 }");
  EXPECT_GT(times["step"], 8'990'000);
  EXPECT_LT(times["a"], 2 * 105 * 10);
  EXPECT_EQ(times["main"], 7);
}

TEST(Estimator, LeavesACallersOwnWorkToIt) {
  auto times = self_times("main{ 50000 a{ 10 } 50000 a{ 10 } 1000 ?a{ 10 ?} 300000 ?a{ 10 ?} 9 }");
  EXPECT_NEAR(times["a"], 40, 1);
}

TEST(Estimator, TakesNoSampleFromTheWayOutOfTheKernel) {
  const std::string fault = "5 ?a{ 900 kernel:page_fault{ 2000 } 900 } ";
  auto times = self_times("main{ " + kSample + "5 a{ 900 kernel:page_fault{ 2000 } 900 } " +
                          repeated(kGap + fault, 20) + "5 }");
  EXPECT_NEAR(times["a"], 1004 * 10 + 21 * 1800, 100);
  EXPECT_NEAR(times["b"], 1004 * 100, 100);
}

TEST(Estimator, FindsWhatTheClockCostsFromTheGaps) {
  // The agent took it for 9 of a probe's 10 ticks, and it is 4.
  const std::string round =
      repeated("14 a{ 30 }", 4) + "12 " + repeated("?a{ 26 ?} 10", 499) + "?a{ 26 ?} 12 a{ 30 } ";
  Script script("main{ " + repeated(round, 200) + "}");
  script.writer.add(Clock{.probe_ns = 10, .bare_probe_ns = 1, .timing = Timing::kAdaptive});
  const Reader reader = script.open();
  Columns columns;
  reader.load(reader.contents().threads.at(0).chunks.at(0), Reader::Need::kAll, columns);
  EXPECT_NEAR(columns.bare_cost, 0.6 * kTimedCost, 3);
}

TEST(Estimator, NeverMovesATimedEvent) {
  std::mt19937 random(1);  // NOLINT(cert-msc32-c,cert-msc51-cpp)
  for (int round = 0; round < 200; ++round) {
    std::string words;
    uint64_t all = 0;
    for (int event = 0, depth = 0; event < 300; ++event) {
      const uint64_t ticks = random() % 4 == 0 ? random() >> random() % 32 : random() % 300;
      const bool enters = depth == 0 || random() % 2 == 0;
      all += ticks;
      depth += enters ? 1 : -1;
      words += std::to_string(ticks) + (random() % 3 == 0 ? " " : " ?") +
               (enters ? std::string(1, static_cast<char>('a' + random() % 4)) + "{ " : "} ");
      if (random() % 100 == 0) words += "| ";
    }
    EXPECT_EQ(self_times(words + "z{", {.probe_ns = 9, .bare_probe_ns = 3})[""], all);
  }
}

}  // namespace
}  // namespace sonde::trace
