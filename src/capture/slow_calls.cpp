#include "capture/slow_calls.h"

#include <algorithm>

namespace sonde::capture {
namespace {

constexpr size_t kMostSlowCalls = 200;
constexpr size_t kMostSamples = 8;
constexpr size_t kShareOfSamples = 4;  // They get this fraction of the memory at most.
constexpr uint64_t kTrailShare = 10;   // What is kept after a call, as a fraction of the lead-in.

}  // namespace

SlowCalls::SlowCalls(const std::vector<trace::SlowRule>& rules, History& history, size_t most_bytes)
    : history_(history), most_bytes_(most_bytes) {
  for (const trace::SlowRule& rule : rules) rules_.push_back({rule});
}

void SlowCalls::set_clock(const trace::Clock& clock) {
  const auto ticks = [&](uint64_t ns) {
    return static_cast<uint64_t>(std::min(static_cast<double>(ns) / clock.ns_per_tick, 9e18));
  };
  lead_in_ = ticks(kLeadIn.count());
  for (Rule& rule : rules_) rule.limit = ticks(rule.limit_ns);
}

void SlowCalls::add(const WatchedCall& call) {
  Rule& rule = rules_[call.rule];
  if (call.ticks <= rule.limit) {
    if (++rule.ordinary < rule.next_sample) return;
    // The latest few are then spread over most of a run of any length, and keep step with no
    // period.
    rule.next_sample += rule.next_sample / 2 + 1;
    if (rule.samples.size() == kMostSamples) drop_first(rule.samples);
    rule.samples.emplace(rule.ordinary, Call{call.time});
    return;
  }
  ++rule.slow;
  if (call.time.begin < history_.floor()) {
    ++rule.too_long;
    return;
  }
  if (call.ticks <= rule.dropped) return;
  rule.slowest.emplace(call.ticks, Call{call.time});
  if (rule.slowest.size() > kMostSlowCalls) rule.dropped = drop_first(rule.slowest);
}

Range<Ticks> SlowCalls::around(Range<Ticks> call) const {
  return {call.begin - std::min(lead_in_, call.begin.value), call.end + lead_in_ / kTrailShare + 1};
}

std::optional<Excerpt> SlowCalls::take(Range<Ticks> call, Range<Ticks> time,
                                       size_t most_bytes) const {
  if (call.begin < history_.floor()) return std::nullopt;
  Excerpt excerpt = history_.excerpt(time);
  if (History::bytes_of(excerpt) > most_bytes) return std::nullopt;
  return excerpt;
}

Ticks SlowCalls::reach(Ticks now) {
  Ticks needed = now;
  // Returns how many did not fit.
  const auto take_all = [&](Calls& calls, bool are_slow, size_t most_bytes) {
    for (auto& [order, call] : calls) {
      if (call.excerpt) continue;
      if (around(call.time).end > now) {
        needed = std::min(needed, call.time.begin);
        continue;
      }
      const Range<Ticks> bare{call.time.begin, call.time.end + 1};
      call.excerpt = take(call.time, are_slow ? around(call.time) : bare, most_bytes);
      if (call.excerpt) history_.keep(*call.excerpt);
    }
    return std::erase_if(calls, [&](const auto& entry) {
      return !entry.second.excerpt && around(entry.second.time).end <= now;
    });
  };
  for (Rule& rule : rules_) {
    const size_t for_samples = most_bytes_ / kShareOfSamples / rules_.size();
    rule.too_long += take_all(rule.slowest, true, most_bytes_);
    take_all(rule.samples, false, for_samples);
    size_t bytes = 0;
    for (auto sample = rule.samples.rbegin(); sample != rule.samples.rend(); ++sample) {
      if (sample->second.excerpt) bytes += History::bytes_of(*sample->second.excerpt);
      if (bytes <= for_samples) continue;
      const uint64_t number = sample->first;
      while (!rule.samples.empty() && rule.samples.begin()->first <= number) {
        drop_first(rule.samples);
      }
      break;
    }
  }
  make_room();
  return needed;
}

uint64_t SlowCalls::drop_first(Calls& calls) {
  if (const auto& excerpt = calls.begin()->second.excerpt) history_.let_go(*excerpt);
  return calls.extract(calls.begin()).key();
}

// The rule that has most calls gives way, so that a rare one is not crowded out.
void SlowCalls::make_room() {
  while (history_.kept_bytes() > most_bytes_) {
    Rule& fullest =
        *std::ranges::max_element(rules_, {}, [](const Rule& rule) { return rule.slowest.size(); });
    if (fullest.slowest.empty()) return;
    fullest.dropped = drop_first(fullest.slowest);
  }
}

SlowCalls::Choice SlowCalls::choice(Ticks now, const std::vector<WatchedCall>& open) const {
  Choice choice;
  const auto choose = [&](const Call& call, trace::SlowRule& rule) {
    if (!call.excerpt) {
      std::optional<Excerpt> excerpt =
          take(call.time, {around(call.time).begin, std::min(around(call.time).end, now + 1)},
               SIZE_MAX);  // The history's own limit holds for these together.
      if (!excerpt) return void(++rule.too_long);
      choice.unfinished.push_back(std::move(*excerpt));
    }
    choice.excerpts.push_back(call.excerpt ? &*call.excerpt : &choice.unfinished.back());
    ++rule.kept;
  };
  for (const Rule& rule : rules_) {
    trace::SlowRule uncounted;
    trace::SlowRule& counts = choice.rules.emplace_back(rule);
    for (const auto& [ticks, call] : rule.slowest) choose(call, counts);
    for (const auto& [number, call] : rule.samples) choose(call, uncounted);
  }
  for (size_t chosen = 0; const WatchedCall& call : open) {
    if (call.ticks <= rules_[call.rule].limit) continue;
    ++choice.rules[call.rule].slow;
    if (chosen++ < kMostSlowCalls) choose({call.time}, choice.rules[call.rule]);
  }
  return choice;
}

}  // namespace sonde::capture
