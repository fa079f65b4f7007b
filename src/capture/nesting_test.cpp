#include <gtest/gtest.h>
#include <rapidcheck.h>

#include <map>

#include "capture/ring_rig_test.h"
#include "trace/script_test.h"

namespace sonde::capture {
namespace {

using abi::Kind;

// Takes records in words, and gives the stream that comes out in the words of trace/script_test.h.
//
//   ab>3   a calls b, three frames down the stack       ab<3   that call returns
//
// In place of the caller: _ untraced code, ? the same but not timed, ^ a tail call, ! a signal, and
// * the start of a fiber.
std::string nest(std::string_view records, size_t drain_every = 1000) {
  std::string bytes;
  RingRig rig([&](Bytes chunk) { bytes.append(chunk.begin(), chunk.end()); });
  const std::map<char, uint64_t> flags = {{'_', 0},
                                          {'?', abi::kUntimed},
                                          {'^', abi::kTail},
                                          {'!', abi::kSignal},
                                          {'*', abi::kNotCalled}};
  std::map<std::string_view, uint32_t> sites;
  size_t count = 0;
  for (const std::string_view word : split(records, ' ')) {
    if (word.empty()) continue;
    const auto [site, is_new] = sites.try_emplace(word.substr(0, 2), sites.size());
    if (is_new) {
      const bool traced = !flags.contains(word[0]);
      rig.define(site->second, word[1] - 'a',
                 traced ? RingRig::kCode + (word[0] - 'a') * RingRig::kSize + 8 : 0x900000,
                 traced ? 0 : flags.at(word[0]));
    }
    const uint64_t sp = 0x7ffc00000000 - 64 * std::stoll(std::string(word.substr(3)));
    rig.append(abi::make_claim(word[2] == '>' ? Kind::kEnter : Kind::kExit, site->second, sp));
    if (++count % drain_every == 0) rig.advance();
  }
  rig.finish();

  const trace::Reader reader = trace::open_bytes(bytes);
  std::string text = reader.contents().lost_events[0] == 0 ? "" : " lost";
  trace::Columns columns;
  for (const trace::EventChunk& chunk : reader.contents().threads.at(0).chunks) {
    reader.load(chunk, trace::Reader::Need::kAll, columns);
    for (trace::EventCursor cursor(columns); !cursor.done();) {
      const trace::Event event = cursor.next();
      const auto name = [&] {
        return static_cast<char>('a' + rig.sites().at(event.site).function->index);
      };
      if (event.op == trace::Op::kEnterWide) text += fmt::format(" {}{{", name());
      if (event.op == trace::Op::kResume) text += fmt::format(" ~{}{{", name());
      if (event.op == trace::Op::kExit) text += " }";
      if (event.op == trace::Op::kUnwind) text += " }unwind";
      if (event.op == trace::Op::kExitUntimed) text += " }untimed";
      if (event.op == trace::Op::kSuspend) text += " }suspend";
    }
  }
  return text.empty() ? text : text.substr(1);
}

TEST(Nesting, ClosesFramesWhereAnExceptionLeftThem) {
  EXPECT_EQ(nest("_a>0 ab>1 bc>2 cd>3 be>2 be<2 ab<1"), "a{ b{ c{ d{ }unwind }unwind e{ } }");
}

TEST(Nesting, TakesTheSecondReturnOfSetjmpForNoExit) {
  EXPECT_EQ(nest("_a>0 as>1 as<1 ab>1 bl>2 as<1 ac>1 ac<1"), "a{ s{ } b{ l{ }unwind }unwind c{ }");
}

TEST(Nesting, EndsAChainOfTailCallsWithOneReturn) {
  EXPECT_EQ(nest("_a>0 ab>1 ^c>1 ^d>1 ab<1"), "a{ b{ c{ d{ } } }");
}

TEST(Nesting, FoldsAChainThatComesBack) {
  EXPECT_EQ(nest("_a>0 ab>1 ^c>1 ^b>1 ^c>1 ab<1"), "a{ b{ c{ } } b{ c{ } }");
}

TEST(Nesting, EndsAnUntimedCallAtTheNextOne) {
  EXPECT_EQ(nest("_a>0 ?b>1 bc>2 bc<2 ad>1 ad<1"), "a{ b{ c{ } }untimed d{ }");
}

TEST(Nesting, KeepsAParentThatHasPushedNothing) {
  EXPECT_EQ(nest("_a>0 ab>1 bc>1 bc<1 bd>1 de>2 af>1 af<1"),
            "a{ b{ c{ } d{ e{ }unwind }unwind }unwind f{ }");
}

TEST(Nesting, KeepsTheParentOfAHugeFrame) {
  EXPECT_EQ(nest("_a>0 ab>100000 ab<100000"), "a{ b{ }");
}

TEST(Nesting, NestsAHandlerOnAStackInsideAnOuterFrame) {
  EXPECT_EQ(nest("_a>0 ab>2000 !h>100 hi>101 hi<101 !h<100 ab<2000"), "a{ b{ h{ i{ } } }");
}

TEST(Nesting, GivesEachFiberItsOwnStack) {
  EXPECT_EQ(nest("_a>0 as>1 *f>9000 fs>9001 as<1 "
                 "as>1 *g>-9000 gs>-8999 fs<9001 *f<9000 as<1 as>1 gs<-8999"),
            "a{ s{ f{ s{ }suspend }suspend } "
            "s{ g{ s{ }suspend }suspend ~f{ ~s{ } } } s{ ~g{ ~s{ }");
}

TEST(Nesting, CountsARecordOfAnUnknownSiteAsLost) {
  std::string bytes;
  RingRig rig([&](Bytes chunk) { bytes.append(chunk.begin(), chunk.end()); });
  rig.append(abi::make_claim(Kind::kEnter, 7, 0x1000));
  rig.finish();
  EXPECT_EQ(trace::open_bytes(bytes).contents().lost_events[0], 1U);
}

TEST(Ring, WaitsForTheTimeOfTheNewestRecordOnly) {
  RingRig rig([](Bytes /*chunk*/) {});
  rig.define(0, 0, 0x900000, 0);
  rig.write({abi::make_claim(Kind::kEnter, 0, 0x1000) ^ rig.lap_mark(), 0});
  rig.advance();
  EXPECT_EQ(rig.unread(), 1U);
  rig.append(abi::make_claim(Kind::kExit, 0, 0x1000));
  rig.advance();
  EXPECT_EQ(rig.unread(), 0U);
}

TEST(Ring, TakesARecordOfTheWrongLapForAFreeSlot) {
  RingRig rig([](Bytes /*chunk*/) {});
  rig.define(0, 0, 0x900000, 0);
  rig.append(abi::make_claim(Kind::kEnter, 0, 0x1000) ^ abi::kOddLap);
  rig.drain();
  EXPECT_EQ(rig.unread(), 1U);
}

TEST(Ring, AProbeThatWasPreemptedDoesNotCutThePreemptionShort) {
  std::string bytes;
  RingRig rig([&](Bytes chunk) { bytes.append(chunk.begin(), chunk.end()); });
  rig.define(0, 0, 0x900000, 0);
  const uint64_t clock_read = rig.now() + 1;
  rig.handle(kernel::Kind::kPreempted);
  const uint64_t preempted = rig.now();
  rig.write({abi::make_claim(Kind::kEnter, 0, 0x1000) ^ rig.lap_mark(), clock_read});
  rig.write({abi::make_claim(Kind::kExit, 0, 0x1000) ^ rig.lap_mark(), preempted + 1001});
  rig.set_now(preempted + 990);
  rig.handle(kernel::Kind::kRunning);
  rig.finish();

  const trace::Reader reader = trace::open_bytes(bytes);
  trace::Columns columns;
  reader.load(reader.contents().threads.at(0).chunks.at(0), trace::Reader::Need::kAll, columns);
  trace::EventCursor cursor(columns);
  EXPECT_EQ(rig.sites().at(cursor.next().site).name, "sched:preempted");
  EXPECT_EQ(cursor.next().delta, 1000U);
}

// Runs a random program of calls, returns and throws on a model stack.
TEST(Nesting, MatchesAModelStackWhereverTheRingIsCut) {
  EXPECT_TRUE(rc::check([](const std::vector<uint16_t>& steps, uint8_t drain_every) {
    struct Call {
      std::string site;
      int depth;
    };
    std::vector<Call> stack = {{"_a", 0}};
    std::string records = "_a>0";
    std::string expected = "a{";
    for (size_t round = 0; round < 8; ++round) {
      for (const uint16_t step : steps) {
        if (step % 8 == 0) {  // Caught by an outer frame, which then makes a call.
          for (int left = step / 8 % 5; left > 0 && stack.size() > 1; --left, stack.pop_back()) {
            expected += " }unwind";
          }
        }
        if (step % 8 < 5 || stack.size() == 1) {
          const char callee = static_cast<char>('a' + step / 64 % 6);
          const int frame = stack.back().site[1] == 'c' ? 3000 : 1;
          stack.push_back({{stack.back().site[1], callee}, stack.back().depth + frame});
          records += fmt::format(" {}>{}", stack.back().site, stack.back().depth);
          expected += fmt::format(" {}{{", callee);
        } else {
          records += fmt::format(" {}<{}", stack.back().site, stack.back().depth);
          expected += " }";
          stack.pop_back();
        }
      }
    }
    RC_ASSERT(nest(records, drain_every + 1) == expected);
  }));
}

}  // namespace
}  // namespace sonde::capture
