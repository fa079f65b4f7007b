#include <gtest/gtest.h>

#include <csignal>
#include <numeric>
#include <random>

#include "analyze/coverage.h"
#include "analyze/flow.h"
#include "analyze/profile.h"
#include "analyze/tree_walk.h"
#include "trace/script_test.h"

namespace sonde::analyze {
namespace {

using trace::Script;

Model model_of(std::string_view words) { return Model(Script(words).open()); }

LayerSet only(Layer layer) {
  LayerSet set;
  set.add(layer);
  return set;
}

Profile profile_of(const Model& model, const Filter& filter = {}) {
  Profile result;
  make_profiles(Scope(model, filter), [&](const Profile& profile) { result = profile; });
  return result;
}

const Row& row_of(const Model& model, const Profile& profile, std::string_view label) {
  for (const Row& row : profile.rows) {
    if (model.callee(row.callee).label() == label) return row;
  }
  fail("no row {}", label);
}

// "name calls total/self", by name.
std::string rows(const Model& model, const Filter& filter = {}) {
  std::vector<std::string> lines;
  for (const Row& row : profile_of(model, filter).rows) {
    lines.push_back(fmt::format("{} {} {}/{}", model.callee(row.callee).label(), row.calls,
                                row.total, row.self));
  }
  std::ranges::sort(lines);
  std::string text;
  for (const std::string& line : lines) text += (text.empty() ? "" : ", ") + line;
  return text;
}

std::string relatives(const Model& model, const std::vector<Relative>& list) {
  std::string text;
  for (const Relative& each : list) {
    text += fmt::format("{}{} {} {}", text.empty() ? "" : ", ", model.callee(each.callee).name,
                        each.calls, each.ticks);
  }
  return text;
}

// "name calls total", with a dot for each level.
std::string tree(const Model& model, const Filter& filter = {}, const TreeView& view = {}) {
  const Scope scope(model, filter);
  std::string text;
  make_call_trees(scope, [&](const CallTree& calls) {
    walk_tree(scope, calls, view, [&](const TreeLine& line) {
      text += fmt::format("{}{}{} {} {}", text.empty() ? "" : ", ", std::string(line.depth, '.'),
                          line.left_out > 0 ? "more" : model.callee(line.callee).name,
                          line.weight.calls, line.weight.total);
    });
  });
  return text;
}

std::vector<FlowEvent> flow_events(const Model& model, const Filter& filter, uint64_t call = 0) {
  const Scope scope(model, filter);
  std::vector<FlowEvent> events;
  play_flow(scope, call == 0 ? std::nullopt : find_call(scope, call).place, SIZE_MAX,
            [&](const FlowEvent& event) {
              events.push_back(event);
              return true;
            });
  return events;
}

// "name start+duration".
std::string flow(const Model& model, const Filter& filter = {}, uint64_t call = 0) {
  std::string text;
  for (const FlowEvent& event : flow_events(model, filter, call)) {
    text += fmt::format("{}{}{} {}+{}", text.empty() ? "" : ", ", std::string(event.depth, '.'),
                        model.callee(event.callee).name, event.start.value, event.ticks);
  }
  return text;
}

std::string error_of(const Model& model, const Filter& filter) {
  try {
    profile_of(model, filter);
  } catch (const Error& error) {
    return error.what();
  }
  return "";
}

TEST(Profile, CountsEachMomentOfARecursionOnce) {
  const Model model = model_of("main{ 1 f{ 2 f{ 3 g{ 4 f{ 5 } } } } }");
  EXPECT_EQ(rows(model), "f 3 14/10, g 1 9/4, main 1 15/1");
  const Profile profile = profile_of(model, {.function = "f"});
  const Row& f = row_of(model, profile, "f");
  EXPECT_EQ(f.distribution->min, 5);
  EXPECT_EQ(f.distribution->p50, 12);
  EXPECT_EQ(f.distribution->max, 14);
  EXPECT_EQ(relatives(model, f.focus->children), "g 1 4, f 1 0");
}

TEST(Profile, SplitsAFunctionByLayer) {
  const Model model =
      model_of("sys:read{ 99 } f{ 1 lib:g{ 2 sys:read{ 3 kernel:page_fault{ 4 } } } }");
  EXPECT_EQ(profile_of(model, {.function = "f"}).rows.at(0).focus->layers,
            (LayerTicks{1, 2, 3, 4}));
  EXPECT_EQ(rows(model, {.layers = only(Layer::kSyscall)}), "read 2 106/102");
}

TEST(Profile, TakesTheTracerOutOfEveryAncestor) {
  const Model model =
      model_of("main{ 1 f{ 2 tracer:wait{ 100 sys:futex{ 50 | } handler{ 7 } 10 } 3 } }");
  EXPECT_EQ(rows(model), "f 1 12/5, handler 1 7/7, main 1 13/1");
  EXPECT_EQ(tree(model), "main 1 13, .f 1 12, ..handler 1 7");
  EXPECT_EQ(flow(model), "main 0+13, .f 1+12, ..handler 153+7");
  EXPECT_EQ(profile_of(model).times.tracer, 160);
}

TEST(Profile, JoinsTheSegmentsOfAFiber) {
  const Model model = model_of("main{ f{ 5 }suspend 100 ~f+5{ 6 } ~g{ 7 } }");
  EXPECT_EQ(rows(model), "f 1 11/11, g 0 7/7, main 1 118/100");
  const Profile profile = profile_of(model);
  EXPECT_EQ(row_of(model, profile, "f").distribution->min, 11);
  EXPECT_FALSE(row_of(model, profile, "g").distribution);
}

TEST(Profile, LeavesUnknownTimeToTheCaller) {
  const Model model = model_of("main{ 1 f{ 10 g{ 2 } 10 }untimed }");
  EXPECT_EQ(rows(model), "f 1 2/0, g 1 2/2, main 1 23/21");
  const Profile profile = profile_of(model);
  EXPECT_EQ(row_of(model, profile, "f").untimed_calls, 1);
  EXPECT_FALSE(row_of(model, profile, "f").distribution);
}

TEST(Profile, NamesTheJumperAndTheFaultingFunctionAsParents) {
  const Model model = model_of(
      "ping{ pong^ping{ 1 } ping^pong{ 1 } } kernel:page_fault@cold{ 4 }"
      " sys:read{ kernel:page_fault@cold{ 2 } }");
  const Profile profile = profile_of(model);
  EXPECT_EQ(relatives(model, row_of(model, profile, "ping").parents), "pong 1 0");
  EXPECT_EQ(relatives(model, row_of(model, profile, "page_fault").parents), "read 1 0, cold 1 0");
  EXPECT_EQ(tree(model, {.function = "cold"}), "cold 0 4, .page_fault 1 4");
  EXPECT_THROW(row_of(model, profile, "cold"), Error);
}

TEST(Model, MergesByNameButKeepsStaticFunctionsApart) {
  Script script("a.c/f{ 1 } b.c/f{ 2 } lib:g{ 3 } _ZN1CC1Ev{ 4 } _ZN1CC2Ev{ 5 }");
  script.writer.add(trace::Module{
      .id = 1, .path = "/nowhere/lib.so", .functions = {{.symbol = "g"}, {.address = {0x12}}}});
  trace::EventBuffer events(1, {});
  for (const uint32_t index : {0, 1}) {
    script.writer.add(trace::Site{.id = script.next_site, .function = {{1, index}}});
    events.enter(script.next_site++, {});
  }
  script.writer.write(events);
  const Model model(script.open());
  EXPECT_EQ(rows(model), "C::C() 2 9/9, f (a.c) 1 1/1, f (b.c) 1 2/2, g 2 3/3, lib.so+0x12 1 0/0");
  EXPECT_EQ(rows(model, {.function = "f (b.c)"}), "f (b.c) 1 2/2");
}

TEST(Scope, FindsClonesAndOverloadsOrSaysWhyNot) {
  using State = trace::Function::State;
  Script script("_Z1fi{ 1 } f.constprop.0{ 2 } render{ 3 }");
  script.module.functions.push_back({.symbol = "idle"});
  script.module.functions.push_back({.symbol = "off", .state = State::kExcluded});
  script.module.functions.push_back(
      {.symbol = "tiny", .state = State::kSkipped, .reason = "too short"});
  const Model model(script.open());
  EXPECT_EQ(rows(model, {.function = "f"}), "f(int) 1 1/1, f.constprop.0 1 2/2");
  for (const auto& [name, why] :
       {std::pair("idle", "never called"), std::pair("off", "excluded"),
        std::pair("tiny", "too short"), std::pair("rendre", "`render`?")}) {
    EXPECT_NE(error_of(model, {.function = name}).find(why), std::string::npos) << name;
  }
  EXPECT_NE(error_of(model, {.threads = {"t9"}}).find("1 (t1)"), std::string::npos);
}

TEST(Scope, CutsCallsToTheWindow) {
  const Model model = model_of("main{ 10 f{ 10 } | 10 g{ 10 } 10 h{ 10 } }");
  EXPECT_EQ(rows(model, {.from = Nanos(15), .to = Nanos(55)}),
            "f 0 5/5, g 1 10/10, h 1 5/5, main 0 40/20");
  EXPECT_EQ(rows(model, {.from = Nanos(22), .to = Nanos(25)}), "main 0 3/3");
  EXPECT_EQ(rows(model, {.from = Nanos(100)}), "");
}

TEST(Scope, SplitsByThreadAndByProcess) {
  const Model model = model_of("f{ 1 } #2 f{ 2 } #5.5 f{ 4 }");
  EXPECT_EQ(tree(model), "f 3 7");
  EXPECT_EQ(tree(model, {.split = Split::kByThread}), "f 1 1, f 1 2, f 1 4");
  EXPECT_EQ(tree(model, {.split = Split::kByProcess}), "f 2 3, f 1 4");
  EXPECT_EQ(rows(model, {.split = Split::kByThread}), "f 1 4/4");
  EXPECT_EQ(rows(model, {.threads = {"t2", "5"}}), "f 2 6/6");
}

TEST(Tree, IsShapedByTheFilters) {
  const Model model =
      model_of("main{ a{ 1 f{ 2 sys:read{ 10 } } } b{ f{ 3 f{ sys:read{ 20 } } } } }");
  EXPECT_EQ(tree(model, {.function = "f"}), "f 2 35, .f 1 20, ..read 1 20, .read 1 10");
  EXPECT_EQ(tree(model, {.function = "main", .layers = only(Layer::kSyscall)}),
            "main 1 36, .read 2 30");
  EXPECT_EQ(tree(model, {.function = "read"}, {.callers = true}),
            "read 2 30, .f 2 30, ..b 1 20, ...main 1 20, ..a 1 10, ...main 1 10");
  EXPECT_EQ(tree(model, {}, {.least_share = 0.5, .most_depth = 2}),
            "main 1 36, .b 1 23, ..more 1 23, .more 1 13");
}

TEST(Flow, NumbersCallsInTimeOrderAcrossThreads) {
  const Model model = model_of("main{ 10 f{ 1 } | 19 f{ g{ 1 | 1 } } } #2 20 f{ 3 } 17 f{ 4");
  EXPECT_EQ(flow(model, {.function = "f"}, 2), "f 20+3");
  EXPECT_EQ(flow(model, {.function = "f"}, 3), "f 30+2, .g 30+2");
  EXPECT_EQ(flow(model, {.function = "f"}, 4), "f 40+4");
  EXPECT_EQ(flow(model, {.function = "f", .from = Nanos(11)}, 1), "f 20+3");
  EXPECT_THROW(flow(model, {.function = "f"}, 5), Error);
}

TEST(Damage, LosesOnlyTheCallsOfItsChunk) {
  Script script("main{ a{ 1 } | b{ 1 c{ 1 | } } d{ 2 } }");
  std::string bytes = script.finish();
  bytes[trace::open_bytes(bytes).contents().threads[0].chunks[1].offset.value] ^= 1;
  EXPECT_EQ(tree(Model(trace::open_bytes(bytes))), "d 1 2, main 1 1, .a 1 1");
}

TEST(Death, ShowsTheStacksOfThreadsThatWereAlive) {
  Script script("main{ f{ 5 #2 worker{ sys:exit{ 1 #3.3 other{ 1");
  const Model model(trace::open_bytes(script.finish({.wait_status = SIGKILL})));
  const std::vector<OpenStack> stacks = stacks_at_death(Scope(model, {}));
  ASSERT_EQ(stacks.size(), 1);
  EXPECT_EQ(stacks[0].signal, SIGKILL);
  EXPECT_EQ(model.callee(stacks[0].frames.at(0)).name, "f");
}

TEST(Size, HasNoLimitOnSitesOrThreads) {
  std::string words;
  for (int index = 0; index < 70'000; ++index) {
    words += fmt::format("#{} f{}{{ 1 }} ", 1 + index % 1000, index);
  }
  const Model model = model_of(words);
  EXPECT_EQ(profile_of(model).rows.size(), 70'000);
  EXPECT_EQ(flow(model, {.function = "f69999"}, 1), "f69999 69+1");
}

// The three analyses share only the stack machine, so they check each other.
TEST(AnyTrace, AddsUp) {
  const std::vector<std::string_view> words = {
      "a{",        "b{",  "c{",      "lib:d{",   "sys:e{",   "kernel:f@a{", "kernel:g!",
      "tracer:h{", "~a{", "~b+3{",   "}",        "}",        "}",           "}",
      "}",         "}",   "}unwind", "}untimed", "}suspend", "1",           "7",
      "300",       "20",  "|",       "#1",       "#2"};
  std::mt19937 random(1);
  for (int round = 0; round < 150; ++round) {
    Script script("a{ }");
    for (int word = 0; word < 300; ++word) script.add(words[random() % words.size()]);
    const Model model(script.open());
    const Nanos middle(1 + random() % 2000);
    const Profile whole = profile_of(model);
    const Profile early = profile_of(model, {.to = middle});
    const Profile late = profile_of(model, {.from = middle});
    uint64_t wall = 0;
    for (const auto& thread : model.contents().threads) wall += thread.last() - thread.start();
    ASSERT_EQ(whole.times.wall, wall);
    ASSERT_EQ(early.times.wall + late.times.wall, wall);
    ASSERT_EQ(early.times.tracer + late.times.tracer, whole.times.tracer);
    ASSERT_EQ(early.calls + late.calls, whole.calls);
    for (const Profile* part : {&whole, &early, &late}) {
      ASSERT_EQ(std::accumulate(part->layers.begin(), part->layers.end(),
                                part->times.outside + part->times.tracer),
                part->times.wall);
    }

    const Row a = profile_of(model, {.function = "a"}).rows.at(0);
    uint64_t children = 0;
    for (const Relative& child : a.focus->children) children += child.ticks;
    ASSERT_EQ(a.self + children, a.total);
    ASSERT_EQ(std::accumulate(a.focus->layers.begin(), a.focus->layers.end(), uint64_t{0}),
              a.total);
    ASSERT_TRUE(tree(model, {.function = "a"}, {.callers = true})
                    .starts_with(fmt::format("a {} {}", a.calls, a.total)));

    std::vector<std::pair<Ticks, uint64_t>> by_thread;
    for (const FlowEvent& event : flow_events(model, {})) {
      if (event.callee == a.callee && !event.resumed)
        by_thread.emplace_back(event.start, event.ticks);
    }
    std::ranges::stable_sort(by_thread, {}, [](const auto& call) { return call.first; });
    ASSERT_EQ(by_thread.size(), a.calls);
    const size_t index = random() % by_thread.size();
    const FlowEvent found = flow_events(model, {.function = "a"}, index + 1).at(0);
    ASSERT_TRUE(std::pair(found.start, found.ticks) == by_thread[index]) << round;
  }
}

}  // namespace
}  // namespace sonde::analyze
