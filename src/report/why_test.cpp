#include "analyze/check.h"

#include <gmock/gmock.h>

#include <random>

#include "analyze/flow.h"
#include "report/slow_calls.h"
#include "trace/script_test.h"

namespace sonde::report {
namespace {

using analyze::Model;
using analyze::Scope;
using testing::HasSubstr;
using trace::repeated;
using trace::Script;

constexpr const char* kUsual = "f{ 1000 g{ 1000 } h{ 1000 } } ";

// "kind path excess" of each cause of one odd call among usual ones.
std::string causes(const std::string& odd, const std::string& usual = kUsual,
                   uint64_t number = 21) {
  const Model model(Script(repeated(usual, 20) + odd + " | " + repeated(usual, 20)).open());
  const auto found = find_outliers(Scope(model, {.function = "f"}), {.most_calls = 9});
  if (found.at(0).slow.size() != 1 || found[0].slow[0].number != number) return "not found";
  std::string text;
  for (const analyze::Cause& cause : found[0].slow[0].causes) {
    text += fmt::format("{}{} [{}] {}", text.empty() ? "" : "; ", kind_name(cause.kind),
                        path_text(model, cause.path, 99), cause.excess);
  }
  return text;
}

std::string in_g(const std::string& words) {
  return causes("f{ 1000 g{ 1000 " + words + " } h{ 1000 } }");
}

TEST(Why, NamesEachKindAtTheLevelToActOn) {
  EXPECT_EQ(in_g("90000"), "own code [g] 90000");
  EXPECT_EQ(in_g("r{ a{ 50000 } b{ c{ 40000 } } }"), "rare path [g > r] 90000");
  EXPECT_EQ(in_g("lib:pthread_mutex_lock{ sys:futex{ kernel:sched:blocked{ 90000 } } }"),
            "lock wait [g > pthread_mutex_lock] 90000");
  EXPECT_EQ(in_g("lib:pthread_mutex_lock{ 90000 }"), "lock wait [g > pthread_mutex_lock] 90000");
  EXPECT_EQ(in_g("lib:fprintf{ sys:write{ 90000 } }"), "I/O [g > fprintf] 90000");
  EXPECT_EQ(in_g("sys:nanosleep{ kernel:sched:blocked{ 90000 } }"), "sleep [g > nanosleep] 90000");
  EXPECT_EQ(in_g("sys:wait4{ kernel:sched:blocked{ 90000 } }"), "blocked [g > wait4] 90000");
  EXPECT_EQ(in_g(repeated("100 kernel:page_fault{ 900 }", 90)), "page faults [g] 90000");
  EXPECT_EQ(in_g("kernel:irq:eth0{ 90000 }"), "interrupts [g] 90000");
  EXPECT_EQ(in_g("tracer:tracer{ 90000 }"), "tracer [g] 90000");
  EXPECT_EQ(in_g("kernel:page_fault{ 40000 kernel:sched:preempted{ 50000 } }"),
            "preemption [g] 50000; page faults [g] 40000");
  EXPECT_EQ(causes("f{ 1000 " + repeated("g{ 1000 } 10", 101) + "h{ 1000 } }"),
            "more calls [g] 101010");
}

TEST(Why, FoldsRecursionAndComparesOutermostCalls) {
  EXPECT_EQ(causes("f{ 9 f{ 9 f{ 9 r{ 9 r{ 90000 } } } } }", "f{ 9 f{ 9 f{ 9 } } } ", 61),
            "rare path [r] 90009");
}

TEST(Why, PicksNeitherAncestorsNorIdleWaits) {
  const auto cycle = [](int sleep, int work) {
    return fmt::format("cycle{{ lib:usleep{{ {} }} step{{ 9000 inner{{ {} }} }} }} ", sleep, work);
  };
  const Model model(Script("main{ " + repeated(cycle(900'000, 100), 30) + cycle(90'000'000, 100) +
                           cycle(900'000, 700'000) + "}")
                        .open());
  const auto found = find_outliers(Scope(model, {}), {.most_calls = 9});
  ASSERT_EQ(found.size(), 1);
  EXPECT_EQ(found[0].function, "step");
  EXPECT_EQ(found[0].slow.at(0).number, 32);
}

TEST(Why, NumbersCallsAsFlowDoes) {
  std::mt19937 random(1);
  Script script;
  for (int thread = 1; thread <= 4; ++thread) {
    script.add(fmt::format("#{}", thread));
    for (int call = 0; call < 200; ++call) {
      script.add(fmt::format("{} {}{{ {} }} {}", random() % 3 * 1000,
                             call % 7 == 0 ? "f.constprop.0" : "f",
                             random() % 50 == 0 ? 99000 : 1000, random() % 9 == 0 ? "|" : ""));
    }
  }
  const Model model(script.open());
  for (const analyze::Filter& filter :
       {analyze::Filter{}, {.function = "f"}, {.function = "f", .from = Nanos(77'000)}}) {
    const auto found = find_outliers(Scope(model, filter), {Nanos(50'000), 99});
    ASSERT_GT(found.at(0).slow.size(), 5);
    for (const analyze::SlowCall& call : found[0].slow) {
      const auto place =
          find_call(Scope(model, {.function = "f", .from = filter.from}), call.number);
      trace::Columns columns;
      model.reader().load(place.place->thread->chunks[place.place->chunk], {}, columns);
      Ticks time = columns.start;
      for (trace::EventCursor events(columns); events.index <= place.place->event;) {
        time = time + events.next().delta;
      }
      EXPECT_EQ(place.place->thread, call.thread);
      EXPECT_EQ(time, call.span.begin);
    }
  }
}

std::vector<analyze::Judgement> judged(const Model& model, std::string_view rules) {
  return judge(Scope(model, {.raw = true}), analyze::parse_budgets(rules, "budgets"), 9);
}

// A digit for each budget: the status that it would give.
std::string statuses(const Model& model, std::string_view rules) {
  std::string digits;
  for (const auto& each : judged(model, rules)) digits += "021"[static_cast<size_t>(each.verdict)];
  return digits;
}

TEST(Check, JudgesEachMeasureExactly) {
  std::string words;
  for (int call = 1; call <= 1000; ++call)
    words += fmt::format("f{{ {} }} {} ", 100'000 + call, 1000 - call);
  const Model model(Script(words).open());
  for (const auto& [measure, value] :
       std::initializer_list<std::pair<const char*, int>>{{"max", 101'000},
                                                          {"min", 100'001},
                                                          {"p50", 100'500},
                                                          {"p99.9", 100'999},
                                                          {"p0.1", 100'001},
                                                          {"mean", 100'501},
                                                          {"total", 100'500'500},
                                                          {"jitter", 0}}) {
    std::string rules;
    for (const char* sign : {"<", "<=", "==", "!=", ">=", ">"}) {
      rules += fmt::format("{0}(f) {1} {2}ns\n{0}(f) {1} {3}ns\n", measure, sign, value, value + 1);
    }
    EXPECT_EQ(statuses(model, rules), "100001100111") << measure;
  }
}

TEST(Check, CountsBelowAFunction) {
  const Model model(
      Script("f{ f{ lib:write{ sys:write{ } } } lib:puts{ sys:write{ } } } sys:write{ } "
             "g{ lib:memcpy{ kernel:page_fault{ } } } h{ lib:malloc{ } }")
          .open());
  EXPECT_EQ(statuses(model,
                     "count(f, write) == 2\ncount(f, syscall) == 2\ncount(f, f) == 1\n"
                     "count(f, page_fault) == 0\ncount(f, fsync) == 0\ncount(g, malloc) == 0\n"
                     "count(g, page_fault) == 0\ncount(h, malloc) == 0\n"
                     "count(f, malloc) == 0\ncount(f, page_falt) == 0"),
            "0000001122");
}

TEST(Check, DoesNotJudgeAStalledCall) {
  const Model model(
      Script("f{ 100 } 9 f{ 100 tracer:tracer{ 9000 } } 9 f{ 100 } 9 f{ 100 }").open());
  EXPECT_EQ(statuses(model,
                     "max(f) < 1ms\ncalls(f) == 4\np50(f) < 1us\nmax(f) < 1us\nmean(f) < 1us\n"
                     "jitter(f) < 1us\nmax(f) < 50ns"),
            "0002221");
}

TEST(Check, NeverPassesOnWhatItCannotSee) {
  const auto with = [](const auto& flaw) {
    Script script("f{ 100 } u{ 9 }untimed");
    script.module.functions.push_back({.symbol = "idle"});
    script.module.functions.push_back(
        {.symbol = "tiny", .state = trace::Function::State::kSkipped});
    script.writer.add(flaw);
    return statuses(
        Model(script.open()),
        "max(f) < 1s\nmax(f) < 1ns\ncalls(f) == 2\ncount(f, page_fault) == 0\n"
        "calls(u) == 1\nmax(u) < 1s\ncalls(idle) == 0\nmax(idle) < 1s\ncalls(tiny) == 0");
  };
  EXPECT_EQ(with(trace::Note{trace::Note::Weight::kAside}), "011002022");
  EXPECT_EQ(with(trace::LayerState{Layer::kKernel, true, "partly"}), "011202022");
  EXPECT_EQ(with(trace::Note{trace::Note::Weight::kGap}), "212222222");
  EXPECT_EQ(with(trace::Loss{Layer::kKernel, 1}), "212222222");
  EXPECT_EQ(with(trace::Loss{Layer::kUser, 1}), "222222222");
}

TEST(Budgets, AreReadAsPeopleWriteThem) {
  const auto budgets = analyze::parse_budgets(
      "\ufeff# Limits (all)\r\n\r\n  P99.9 ( a::{lambda(int)#1}::operator()(int) )<=0.5 MS # "
      "(x)\r\n"
      "count(Box<int, 4>::operator<(A, B), std::map<int, int>::at)\t==\t6,000",
      "file");
  ASSERT_EQ(budgets.size(), 2);
  EXPECT_EQ(budgets[0].function, "a::{lambda(int)#1}::operator()(int)");
  EXPECT_EQ(budgets[0].share, 99'900'000);
  EXPECT_EQ(budgets[0].bound, 500'000);
  EXPECT_EQ(budgets[1].function, "Box<int, 4>::operator<(A, B)");
  EXPECT_EQ(budgets[1].counted, "std::map<int, int>::at");
  EXPECT_EQ(budgets[1].bound, 6000);
  for (const std::string bad : {"max(f)", "max(f) < 5", "max() < 1s", "p999(f) < 1s", "mxa(f) < 1s",
                                "calls(f) < 1,5", "calls(f) < 1ms", "count(f) == 0",
                                "max(f, g) < 1s", "max(f) < 1s; max(g) < 2s", "max(f) =< 1s"}) {
    EXPECT_THAT([&] { analyze::parse_budgets("\n" + bad, "file"); },
                testing::ThrowsMessage<Error>(HasSubstr("file:2: ")))
        << bad;
  }
}

}  // namespace
}  // namespace sonde::report
