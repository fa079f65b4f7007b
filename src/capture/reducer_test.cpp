// Records random programs twice, in full and reduced within tiny limits, and compares the two.
#include "capture/reducer.h"

#include <gtest/gtest.h>

#include <random>

#include "calls/replay.h"
#include "calls/sums.h"
#include "trace/script_test.h"

namespace sonde::capture {
namespace {

using trace::Op;
using trace::SiteId;

constexpr SiteId kSites = 8;  // Each is a function of its own, apart from the last.
constexpr SiteId kPause = kSites - 1;
constexpr SiteId kOtherPaths = kSites;
constexpr uint64_t kMillisecond = 1'000'000;
constexpr trace::Clock kClock{.probe_ns = 300};

void run_program(unsigned seed, trace::Writer& writer) {
  std::mt19937 random(seed);
  writer.add(kClock);
  for (SiteId id = 0; id < kSites; ++id) {
    writer.add(trace::Site{.id = id,
                           .layer = id == kPause ? Layer::kTracer : Layer::kUser,
                           .name = std::to_string(id)});
  }
  struct Thread {
    trace::EventBuffer events;
    size_t depth = 0;
  };
  Ticks now{100 * kMillisecond};
  trace::ThreadId next_id = 0;
  const auto start = [&] {
    writer.add(trace::Thread{.id = next_id});
    return Thread{{next_id++, now}};
  };
  const auto end = [&](Thread& thread) {
    thread.events.put(Op::kMark, now);
    writer.write(thread.events);
    writer.end_thread(thread.events.thread());
  };
  std::vector<Thread> threads = {start(), start(), start()};
  for (int step = 1; step <= 30'000; ++step) {
    now = now + 1000 + random() % 100'000;
    Thread& thread = threads[random() % 200 == 0 ? 2 : random() % 2];
    if (random() % 12 < thread.depth) {
      thread.events.put(random() % 20 == 0 ? Op::kExitUntimed : Op::kExit, now);
      --thread.depth;
    } else if (const SiteId site = random() % kSites; site == kPause) {
      thread.events.enter(site, now);
      thread.events.put(Op::kExit, now = now + 5000);
    } else {
      thread.events.enter(site, now);
      ++thread.depth;
    }
    if (random() % 100 == 0) writer.write(thread.events);
    if (random() % 3000 == 0) {
      end(thread);
      thread = start();
    }
    if (step % 500 != 0) continue;
    for (Thread& each : threads) writer.write(each.events);
    writer.reach(now);
  }
  for (Thread& thread : threads) end(thread);
  writer.finish({now + 50 * kMillisecond});  // A busy recorder is late to see the end.
}

struct Adder : calls::Visitor {
  struct Data {
    SiteId site_plus_one;
  };

  void enter(Data& call, const Data& parent, const calls::Entry& entry) {
    call = {entry.site + 1};
    ++open[entry.site];
    add("calls from " + std::to_string(parent.site_plus_one), entry.site, entry.calls());
    if (entry.counted) starts_of[entry.site].push_back(entry.time);
  }
  void leave(const Data& /*call*/, const Data& /*parent*/, const calls::Exit& exit) {
    add("self", exit.site, exit.self_ticks);
    add("total", exit.site, --open[exit.site] == 0 ? exit.ticks : 0);
    add("untimed", exit.site, exit.untimed_calls);
    add("whole", exit.site, exit.whole ? exit.whole_ticks : 0);
  }
  void lengths(const trace::CallLengths& record, const trace::Spread& whole) {
    add("whole", record.site, whole.sum);
  }
  void add(const std::string& what, SiteId site, uint64_t amount) {
    if (amount > 0) sums[{what, site}] += amount;
  }

  std::map<SiteId, int> open;
  std::map<std::pair<std::string, SiteId>, uint64_t> sums;
  std::map<SiteId, std::vector<Ticks>> starts_of;
};

calls::SiteRoles roles() {
  calls::SiteRoles roles;
  std::fill_n(roles.roles.begin(), kSites + 1, calls::Role::kFunction);
  roles.roles[kPause] = calls::Role::kTracer;
  return roles;
}

Adder replay(const trace::Reader& reader, calls::Window window) {
  calls::Threads threads;
  for (const trace::ThreadEvents& thread : reader.contents().threads) {
    if (!calls::chunks_until(thread, window).empty()) threads.push_back(&thread);
  }
  Adder adder;
  const calls::SiteRoles sites = roles();
  calls::Replay replay(reader, sites, threads, window, adder);
  for (const trace::ThreadEvents* thread : threads) replay.play(*thread);
  return adder;
}

trace::Reader record_in_full(unsigned seed) {
  std::string bytes;
  trace::Writer writer([&](Bytes more) { bytes.append(more.begin(), more.end()); });
  run_program(seed, writer);
  return trace::open_bytes(bytes);
}

trace::Reader record_reduced(unsigned seed, Reducer::Options options) {
  std::string bytes;
  options.rule_of = [](const trace::Site& site) {
    return site.id == 0 ? std::optional<size_t>(0) : std::nullopt;
  };
  options.store = [&](Reducer::Purpose /*purpose*/, const Reducer::WriteTrace& write_trace) {
    bytes.clear();
    write_trace([&](Bytes more) { bytes.append(more.begin(), more.end()); });
  };
  Reducer reducer(std::move(options));
  reducer.start_checkpoints();
  run_program(seed, reducer);
  return trace::open_bytes(bytes);
}

void expect_same_statistics(const trace::Reader& full, const trace::Reader& reduced) {
  const calls::SiteRoles sites = roles();
  const calls::Sums sums(*reduced.contents().reduced, sites, {true, kOtherPaths});
  Adder adder;
  for (const trace::ThreadEvents& thread : reduced.contents().threads) sums.play(thread, adder);
  EXPECT_EQ(adder.sums, replay(full, calls::kAllTime).sums);
}

void expect_same_stretches(const trace::Reader& full, const trace::Reader& reduced) {
  Adder all = replay(full, calls::kAllTime);
  std::map<SiteId, uint64_t> told;
  for (const trace::Stretch& stretch : reduced.contents().reduced->stretches) {
    Adder kept = replay(reduced, {stretch.begin, stretch.end});
    EXPECT_EQ(kept.sums, replay(full, {stretch.begin, stretch.end}).sums);
    for (const auto [site, calls] : stretch.skipped) told[site] += calls;
    for (SiteId site = 0; site < kPause; ++site) {
      const auto is_before = [&](Ticks start) { return start < stretch.begin; };
      EXPECT_EQ(told[site], std::ranges::count_if(all.starts_of[site], is_before));
      told[site] += kept.starts_of[site].size();
    }
  }
}

TEST(Reducer, AgreesWithAFullTrace) {
  for (unsigned seed = 0; seed < 3; ++seed) {
    const trace::Reader full = record_in_full(seed);
    const trace::Reader reduced = record_reduced(
        seed, {.rules = {{"0", 30 * kMillisecond}}, .last = Nanos(20 * kMillisecond)});
    EXPECT_TRUE(reduced.contents().complete());
    const trace::SlowRule& rule = reduced.contents().reduced->rules.at(0);
    EXPECT_GT(rule.slow, 0);
    EXPECT_EQ(rule.kept, rule.slow);
    const trace::Stretch& last = reduced.contents().reduced->stretches.back();
    EXPECT_FALSE(replay(reduced, {last.begin, last.end}).starts_of.empty());
    expect_same_statistics(full, reduced);
    expect_same_stretches(full, reduced);
  }
}

TEST(Reducer, LosesNoCallAtItsLimits) {
  for (unsigned seed = 0; seed < 3; ++seed) {
    const trace::Reader full = record_in_full(seed);
    const trace::Reader reduced =
        record_reduced(seed, {.rules = {{"0", kMillisecond}},
                              .last = std::chrono::hours(1),
                              .limits = {.paths = 500, .histograms = 300, .threads = 6},
                              .most_recent_bytes = 30'000,
                              .most_kept_bytes = 60'000});
    const trace::Reduced& kept = *reduced.contents().reduced;
    EXPECT_GT(kept.pooled_threads, 0);
    EXPECT_LT(kept.paths.size(), 1200);
    EXPECT_GT(kept.rules.at(0).kept, 0);
    EXPECT_LT(kept.rules.at(0).kept, kept.rules.at(0).slow);
    EXPECT_LT(kept.stretches.back().end - kept.stretches.back().begin, 200 * kMillisecond);
    expect_same_statistics(full, reduced);
    expect_same_stretches(full, reduced);
  }
}

}  // namespace
}  // namespace sonde::capture
