#include "analyze/diff.h"

#include <gtest/gtest.h>

#include "trace/script_test.h"

namespace sonde::analyze {
namespace {

using trace::repeated;
using trace::Script;

// What changed, in the order of blame: "name:verdicts".
std::string changes(Script&& before, Script&& after) {
  const Model old_model(before.open());
  const Model new_model(after.open());
  const Diff diff = compare({&old_model, &new_model}, {}, false);
  std::string text;
  for (const DiffRow& row : diff.rows) {
    std::string words;
    const auto add = [&](std::string_view word, const std::optional<Change>& change) {
      if (change) words += fmt::format(":{}{}", word, change->growth() > 0 ? '+' : '-');
    };
    add("own", row.own);
    add("tail", row.tail);
    if (row.total_through != kNoMatch) words += ":via " + diff.callee(row.total_through).label();
    constexpr std::string_view kByPresence[] = {"", ":came", ":went", ":unknown"};
    words += kByPresence[static_cast<size_t>(row.presence)];
    if (row.presence == Presence::kBoth && row.calls_changed) words += ":calls";
    if (!words.empty()) text += (text.empty() ? "" : " ") + diff.callee(row.match).label() + words;
  }
  return text;
}

std::string changes(const std::string& before, const std::string& after) {
  return changes(Script(before), Script(after));
}

std::string loop(std::string_view body, std::string_view once = "") {
  return fmt::format("main{{ {} {} }}", repeated(body, 200), once);
}

TEST(Diff, BlamesTheCalleeAheadOfItsCallers) {
  EXPECT_EQ(changes(loop("a{ 100 b{ 10000 } }"), loop("a{ 100 b{ 13000 } }")),
            "b:own+ a:via b main:via b");
  EXPECT_EQ(changes(loop("b{ 30000 }"), loop("b{ 10000 }")), "b:own- main:via b");
  EXPECT_EQ(changes(loop("b{ 10000 }"), loop("b{ 10000 } b{ 10000 }")), "b:calls main:via b");
}

TEST(Diff, SmallAndSingleDifferencesAreNoise) {
  EXPECT_EQ(changes(loop("b{ 10000 }"), loop("b{ 11000 }")), "");
  EXPECT_EQ(changes(loop("b{ 20 }"), loop("b{ 60 }")), "");
  EXPECT_EQ(changes("f{ 10000000 }", "f{ 13000000 }"), "");
  EXPECT_EQ(changes("f{ 10000000 }", "f{ 30000000 }"), "f:own+");
}

TEST(Diff, AllowsForDriftButNotForAnyAmount) {
  const auto all = [](int most, int last) {
    return loop(fmt::format("a{{ {0} }} b{{ {0} }} c{{ {0} }} d{{ {1} }}", most, last));
  };
  EXPECT_EQ(changes(all(10000, 10000), all(13000, 13000)), "");
  EXPECT_EQ(changes(all(10000, 10000), all(13000, 20000)), "d:own+ main:via d");
  EXPECT_NE(changes(all(10000, 10000), all(30000, 30000)).find("a:own+"), std::string::npos);
}

TEST(Diff, APreemptionIsNoTail) {
  const std::string plain = loop("f{ 100000 }", "f{ 100000 }");
  EXPECT_EQ(changes(plain, loop("f{ 100000 }", "f{ 100000 kernel:sched:preempted{ 9000000 } }")),
            "");
  EXPECT_EQ(changes(plain, loop("f{ 100000 }", "f{ 5000000 }")), "f:tail+");
}

TEST(Diff, MatchesClonesAndStaticFunctions) {
  const std::string plain = loop("f{ 10000 }");
  for (const char* clone : {"a.c/f.constprop.0{ 10000 }", "f.isra.1{ 10000 }", "f.llvm.12{ 10000 }",
                            "f.lto_priv.0{ 10000 }", "f{ 10 a.c/f.part.0{ 9990 } }"}) {
    EXPECT_EQ(changes(plain, loop(clone)), "") << clone;
  }
  EXPECT_EQ(changes(loop("old.c/f{ 10000 }"), loop("new.c/f{ 10000 }")), "");
  EXPECT_EQ(changes(loop("a.c/f{ 10000 } b.c/f{ 30000 }"), loop("b.c/f{ 30000 } a.c/f{ 20000 }")),
            "f (a.c):own+ main:via f (a.c)");
  EXPECT_EQ(changes(loop("_ZN3app3run17h0123456789abcdefE{ 10000 }"),
                    loop("_ZN3app3run17hfedcba9876543210E{ 10000 }")),
            "");
}

TEST(Diff, InliningMakesNoCallerSlower) {
  EXPECT_EQ(changes(loop("a{ 1000 b{ 9000 } }"), loop("a{ 10000 }")), "b:went");
}

TEST(Diff, AFunctionThatWasNotTracedIsNeitherGoneNorItsCallersFault) {
  Script after(loop("a{ 5000 c{ 5000 } }"));
  after.module.functions.push_back({.symbol = "b", .state = trace::Function::State::kSkipped});
  EXPECT_EQ(changes(Script(loop("a{ 1000 b{ 4000 c{ 5000 } } }")), std::move(after)), "b:unknown");
}

}  // namespace
}  // namespace sonde::analyze
