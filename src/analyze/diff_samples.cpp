#include "analyze/diff_samples.h"

#include <cmath>

#include "calls/durations.h"

namespace sonde::analyze {
namespace {

Spread spread_of(const calls::Durations& durations, double tick) {
  constexpr unsigned kPoints = 15;
  constexpr unsigned kStep = 50;  // Per mille.
  const uint64_t count = durations.count();
  if (count == 0) return {};
  const auto at = [&](unsigned per_mille) {
    return static_cast<double>(durations.percentile(per_mille)) * tick;
  };
  double sum = 0;
  for (unsigned point = 0; point < kPoints; ++point) sum += at(point * kStep + kStep / 2);
  const auto samples = static_cast<double>(count);
  return {.count = count,
          .mean = static_cast<double>(durations.sum()) * tick / samples,
          .typical = sum / kPoints,
          .error = (at(750) - at(50)) / 2 / std::sqrt(samples),
          .p99 = at(990),
          .p999 = at(999),
          .max = static_cast<double>(durations.max()) * tick};
}

// Few calls have anything unusual inside them. Those that do pass it on to their callers, and the
// rest take a short path.
class Sampler : public calls::Visitor {
  enum class Kind : uint8_t { kPlain, kCloned, kWait, kInterference, kUnseen };

  struct Tally {
    calls::Durations own;
    calls::Durations whole;

    uint64_t inside = 0;
    uint64_t most_inside = 0;
    uint64_t slowest_inside = 0;
    uint64_t stolen = 0;
    uint64_t waited = 0;
    uint64_t longest_wait = 0;

    Kind kind = Kind::kPlain;
  };

  struct Unusual {
    uint64_t stolen = 0;
    uint64_t waited = 0;
    uint64_t handed = 0;  // The own time of callees that count as a part of this call.
    std::optional<uint64_t> wake_delay;
    bool is_inner = false;
  };

 public:
  struct Data {
    Tally* tally;  // Null at the bottom.
    uint64_t entries;
    SiteId site;
    uint32_t unusual;  // Counts from 1 in unusual_; 0 if there is nothing.
  };

  Sampler(const Model& model, const Matching& matching, Side side)
      : model_(model), tallies_(matching.matches.size()) {
    for (MatchId id = 1; id < tallies_.size(); ++id) {
      const Match& match = matching.matches[id];
      tallies_[id].kind = match.interference               ? Kind::kInterference
                          : !match.unseen.empty()          ? Kind::kUnseen
                          : match.wait                     ? Kind::kWait
                          : match.members[side].size() > 1 ? Kind::kCloned
                                                           : Kind::kPlain;
    }
    for (const CalleeId id : model.callee_of_site()) {
      of_site_.push_back(&tallies_[matching.of_callee[side][id]]);
    }
  }

  void enter(Data& call, const Data& parent, const calls::Entry& entry) {
    call = {of_site_[entry.site], ++entries_, entry.site, 0};

    if (call.tally->kind != Kind::kPlain) [[unlikely]] {
      enter_unusual(call, parent);
    }
  }

  void detail(Data& call, std::string_view message) {
    if (call.tally->kind != Kind::kWait) return;
    const std::optional<int64_t> delay = trace::parse_detail(message).wake_delay_ns;
    if (!delay || *delay < 0) return;
    unusual(call).wake_delay = static_cast<uint64_t>(
        std::min(static_cast<double>(*delay) / model_.contents().clock.ns_per_tick, 1e18));
  }

  void leave(Data& call, Data& parent, const calls::Exit& exit) {
    if (call.unusual != 0) [[unlikely]] {
      return leave_unusual(call, parent, exit);
    }
    count(call, exit, exit.self_ticks, 0);
  }

  [[nodiscard]] std::vector<Samples> samples() const {
    const double tick = model_.contents().clock.ns_per_tick;
    const auto ns = [&](uint64_t ticks) { return static_cast<double>(ticks) * tick; };
    std::vector<Samples> all;
    for (const Tally& tally : tallies_) {
      all.push_back({.own = spread_of(tally.own, tick),
                     .whole = spread_of(tally.whole, tick),
                     .interference = ns(tally.stolen),
                     .waited = ns(tally.waited),
                     .longest_wait = ns(tally.longest_wait),
                     .inside = static_cast<double>(tally.inside) /
                               static_cast<double>(std::max<uint64_t>(tally.whole.count(), 1)),
                     .most_inside = tally.most_inside,
                     .slowest_inside = tally.slowest_inside});
    }
    return all;
  }

 private:
  Unusual& unusual(Data& call) {
    if (call.unusual == 0) {
      unusual_.emplace_back();
      call.unusual = static_cast<uint32_t>(unusual_.size());
    }
    return unusual_[call.unusual - 1];
  }

  void count(const Data& call, const calls::Exit& exit, uint64_t own, uint64_t stolen) const {
    Tally& tally = *call.tally;

    if (!exit.whole) return;
    const uint64_t whole = exit.whole_ticks - stolen;
    const uint64_t inside = entries_ - call.entries;
    tally.inside += inside;
    tally.most_inside = std::max(tally.most_inside, inside);
    if (whole > tally.whole.max()) tally.slowest_inside = inside;
    tally.whole.add(whole);
    tally.own.add(own);
  }

  [[gnu::noinline]] void enter_unusual(Data& call, const Data& parent) {
    Tally& tally = *call.tally;
    if (tally.kind == Kind::kCloned) {
      const std::vector<CalleeId>& callees = model_.callee_of_site();
      if (parent.tally != &tally ||
          !is_part_of(model_.callee(callees[call.site]), model_.callee(callees[parent.site]))) {
        return;
      }
    }
    if (tally.kind != Kind::kWait) call.entries = --entries_;
    unusual(call).is_inner = tally.kind == Kind::kCloned || tally.kind == Kind::kUnseen;
  }

  [[gnu::noinline]] void leave_unusual(const Data& call, Data& parent, const calls::Exit& exit) {
    Unusual inside = unusual_[call.unusual - 1];
    unusual_.resize(call.unusual - 1);
    Tally& tally = *call.tally;
    uint64_t own = exit.self_ticks + inside.handed;
    if (tally.kind == Kind::kWait) {
      const uint64_t delay = std::min(own, inside.wake_delay.value_or(0));
      own -= delay;
      inside.stolen += delay;
      inside.waited += own;
    }
    inside.stolen = std::min(inside.stolen, exit.ticks);
    if (!inside.is_inner) {
      const uint64_t stolen = tally.kind == Kind::kInterference ? 0 : inside.stolen;
      count(call, exit, own, stolen);
      tally.stolen += stolen;
      tally.waited += inside.waited;
      tally.longest_wait = std::max(tally.longest_wait, inside.waited);
    }
    if (parent.tally == nullptr) return;
    Unusual& outside = unusual(parent);
    outside.stolen += tally.kind == Kind::kInterference ? exit.ticks : inside.stolen;
    outside.waited += inside.waited;
    outside.handed += inside.is_inner ? own : 0;
  }

  const Model& model_;
  std::vector<Tally> tallies_;
  std::vector<Tally*> of_site_;
  std::vector<Unusual> unusual_;  // Of the open calls that have any, outermost first.
  uint64_t entries_ = 0;
};

}  // namespace

std::vector<Samples> take_samples(const Scope& scope, const Matching& matching, Side side) {
  Sampler sampler(scope.model(), matching, side);
  scope.replay_groups(sampler, [](const calls::Threads&, const calls::ThreadTimes&) {});
  return sampler.samples();
}

std::vector<Samples> estimate_samples(const Model& model, const std::vector<Row>& rows,
                                      const Matching& matching, Side side) {
  const auto ns = [&](uint64_t ticks) { return static_cast<double>(model.to_ns(ticks)); };
  std::vector<Samples> all(matching.matches.size(), {.estimated = true});
  for (const Row& row : rows) {
    Samples& samples = all[matching.of_callee[side][row.callee]];
    if (!row.distribution || row.calls <= samples.whole.count) continue;  // A lesser clone.
    const Distribution& lengths = *row.distribution;
    const auto calls = static_cast<double>(row.calls);
    samples.whole = {.count = row.calls,
                     .mean = ns(lengths.mean),
                     .typical = ns(lengths.p50),
                     .error = ns(lengths.p50 - lengths.min) / std::sqrt(calls),
                     .p99 = ns(lengths.p99),
                     .p999 = ns(lengths.p999),
                     .max = ns(lengths.max)};
    // Its own time has only a sum, which the slowest calls may have spoilt.
    const double own = ns(row.self) / calls;
    samples.own = {.count = row.calls,
                   .mean = own,
                   .typical = own,
                   .error = std::abs(samples.whole.mean - samples.whole.typical)};
  }
  return all;
}

}  // namespace sonde::analyze
