// One recording of each build says nothing of how recordings vary, and a million calls make any
// difference "significant", even that of a busy neighbour. So the calls' own spread is only one
// term of the margin. The others are measured across functions, most of which did not change: how
// far they all drifted, how far each strays from that, and how long the odd call was held up.
#include "analyze/diff_noise.h"

#include <algorithm>
#include <cmath>

namespace sonde::analyze {
namespace {

constexpr double kLeastShare = 0.15;
constexpr double kLeastShareInKernel = 1;  // Its work depends on caches and lists that all share.
constexpr double kMoreForMean = 0.35;
constexpr double kMoreForMeanUnseen = 1.85;
constexpr double kLeastSum = 100e3;
constexpr double kErrors = 3;
constexpr uint64_t kFewestForSpread = 5;

constexpr double kMostDrift = 1.6;  // Beyond this it is the program, such as a build with -O0.
constexpr double kMostScatter = 0.6;
constexpr double kScatters = 4;
constexpr uint64_t kFewestForWitness = 20;
constexpr size_t kFewestWitnesses = 3;
constexpr size_t kWitnessesForMedian = 8;

constexpr double kLeastStall = 500e3;
constexpr double kLeastStallUnseen = 10e6;  // A few time slices.
constexpr double kTailFactor = 3;
constexpr double kLeastTail = 2e3;  // Cold caches cost this much.

double median_of(std::vector<double> values) {
  const auto middle = values.begin() + static_cast<ptrdiff_t>(values.size() / 2);
  std::ranges::nth_element(values, middle);
  return *middle;
}

void measure_drift(std::vector<double> logs, Noise& noise) {
  if (logs.size() < kFewestWitnesses) return;
  double drift = 0;
  if (logs.size() < kWitnessesForMedian) {
    // Among so few, the changed ones may be the majority. Only what all have in common is drift.
    const auto [least, most] = std::ranges::minmax(logs);
    drift = std::clamp(0.0, least, most);
  } else {
    drift = median_of(logs);
    for (double& value : logs) value = std::abs(value - drift);
    noise.scatter = std::min(kScatters * std::expm1(median_of(logs)), kMostScatter);
  }
  noise.drift = std::clamp(std::exp(drift), 1 / kMostDrift, kMostDrift);
}

// Sees a pair of figures from the smaller to the larger, so that one rule serves both directions.
struct Rise {
  Rise(const Noise& noise, double old_value, double new_value)
      : low_side(new_value < old_value ? kNew : kOld),
        low(std::min(old_value, new_value)),
        high(std::max(old_value, new_value)),
        drift(std::max(1.0, low_side == kOld ? noise.drift : 1 / noise.drift)) {}

  [[nodiscard]] bool exceeds(double share, double floor) const {
    return high > low * drift * (1 + share) + floor;
  }

  Side low_side;
  double low;
  double high;
  double drift;
};

std::optional<Change> judge(const Noise& noise, const Evidence& evidence, Spread Samples::*member) {
  const Spread& before = evidence.samples[kOld]->*member;
  const Spread& after = evidence.samples[kNew]->*member;
  const uint64_t count = std::min(before.count, after.count);
  if (count == 0) return std::nullopt;
  const auto calls = static_cast<double>(count);
  const double share =
      noise.scatter + (evidence.layer > Layer::kLibrary ? kLeastShareInKernel : kLeastShare);
  // Each probe inside a call may be off, and a call's own time has those of its children.
  double inside = 0;
  double waited = 0;
  for (const Samples* samples : evidence.samples) {
    inside = std::max(inside, member == &Samples::own ? samples->children : samples->inside);
    if (member == &Samples::whole || evidence.layer == Layer::kKernel) {
      waited = std::max(waited, samples->waited / static_cast<double>(samples->whole.count));
    }
  }
  const double clock = noise.clock * (1 + inside / 2) + kLeastSum / calls;
  const double wait = std::min(waited, noise.wake_delay);

  if (count >= kFewestForSpread) {
    const double error = kErrors * std::hypot(before.error, after.error);
    const Rise rise(noise, before.typical, after.typical);
    const Rise mean(noise, before.mean, after.mean);
    // Without preemptions to take out, a call longer than a time slice nearly always holds some.
    const bool exposed = !noise.sees_preemption && rise.high > kLeastStall;
    const bool agrees = mean.low_side == rise.low_side || !noise.sees_preemption;
    if (agrees && rise.exceeds(exposed ? share + 1 : share, clock + error + wait)) {
      return Change{"typical", {before.typical, after.typical}};
    }
  }
  // The time may all be in a few of the calls, which no spread vouches for.
  const double stalls = noise.sees_preemption ? 2 : 4;
  const double more = noise.sees_preemption ? kMoreForMean : kMoreForMeanUnseen;
  if (Rise(noise, before.mean, after.mean)
          .exceeds(share + more, clock + wait + stalls * noise.stall / calls)) {
    return Change{"mean", {before.mean, after.mean}};
  }
  return std::nullopt;
}

}  // namespace

Noise measure_noise(Both<const Model*> models, const Matching& matching,
                    const Both<std::vector<Samples>>& samples) {
  Noise noise{.sees_preemption = true};
  for (const Model* model : models) {
    const trace::Clock& clock = model->contents().clock;
    noise.clock = std::max({noise.clock, clock.resolution_ns, clock.probe_ns});
    const size_t kernel = static_cast<size_t>(Layer::kKernel);
    noise.sees_preemption = noise.sees_preemption && model->contents().layers[kernel].recorded &&
                            model->contents().lost_events[kernel] == 0;
  }
  std::vector<double> logs;
  std::vector<double> outliers;
  for (MatchId id = 1; id < matching.matches.size(); ++id) {
    const Spread& before = samples[kOld][id].own;
    const Spread& after = samples[kNew][id].own;
    const Match& match = matching.matches[id];
    if (match.interference) noise.wake_delay = std::max({noise.wake_delay, before.max, after.max});
    if (match.callee.layer > Layer::kLibrary ||
        std::min(before.count, after.count) < kFewestForWitness) {
      continue;
    }
    outliers.push_back(std::abs((after.max - after.p99) - (before.max - before.p99)));
    if (std::min(before.typical, after.typical) > noise.clock) {
      logs.push_back(std::log(after.typical / before.typical));
    }
  }
  measure_drift(std::move(logs), noise);

  // A stall hits whatever is running, so what three functions suffered was not their own doing.
  noise.stall = noise.sees_preemption ? kLeastStall : kLeastStallUnseen;
  if (outliers.size() >= kWitnessesForMedian) {
    std::ranges::nth_element(outliers, outliers.begin() + 2, std::greater());
    noise.stall = std::max(noise.stall, 3 * outliers[2]);
  }
  noise.wake_delay = std::max(noise.wake_delay, noise.stall);
  return noise;
}

std::optional<Change> judge_own(const Noise& noise, const Evidence& evidence) {
  return judge(noise, evidence, &Samples::own);
}

std::optional<Change> judge_whole(const Noise& noise, const Evidence& evidence) {
  return judge(noise, evidence, &Samples::whole);
}

std::optional<Change> judge_tail(const Noise& noise, const Evidence& evidence) {
  struct Rank {
    std::string_view measure;
    double Spread::*member;
    double share;  // Of the calls, that are as slow.
  };
  const Spread& before = evidence.samples[kOld]->whole;
  const Spread& after = evidence.samples[kNew]->whole;
  const uint64_t count = std::min(before.count, after.count);
  if (count < kFewestForWitness) return std::nullopt;
  for (const Rank& rank : {Rank{"p99", &Spread::p99, 0.01}, Rank{"p99.9", &Spread::p999, 0.001},
                           Rank{"max", &Spread::max, 0}}) {
    const double calls = 1 + std::floor(static_cast<double>(count) * rank.share);
    if (calls == 1 && rank.share > 0) continue;
    Rise rise(noise, before.*rank.member, after.*rank.member);
    const Samples& low = *evidence.samples[rise.low_side];
    const Samples& high = *evidence.samples[other(rise.low_side)];
    // A tail that only followed the other calls is no news.
    rise.drift = std::max(rise.drift,
                          (high.whole.typical + noise.clock) / (low.whole.typical + noise.clock));

    // Long stalls are rare, so the more calls are that slow, the less of it a stall explains.
    double stall = noise.stall / std::pow(calls, 1.25);
    if (!noise.sees_preemption && high.total > calls * kLeastStall) stall = noise.stall;
    // A slowest call that did far more than any call of the other trace was not merely held up.
    if (calls == 1 && noise.sees_preemption && high.slowest_inside > 2 * low.most_inside + 1) {
      stall = kLeastSum;
    }
    if (2 * high.longest_wait > rise.high - rise.low) stall = std::max(stall, noise.wake_delay);
    if (rise.exceeds(kTailFactor - 1 + noise.scatter, stall + kLeastTail)) {
      return Change{rank.measure, {before.*rank.member, after.*rank.member}};
    }
  }
  return std::nullopt;
}

double least_share(const Noise& noise) { return noise.scatter + kLeastShare; }

bool count_changed(Layer layer, Both<uint64_t> calls) {
  constexpr uint64_t kFewestInKernel = 32;
  const auto [fewer, more] = std::minmax(calls[kOld], calls[kNew]);
  return more - fewer > (layer == Layer::kKernel ? kFewestInKernel + fewer / 4 : 0);
}

bool matters(double growth, double whole) {
  constexpr double kLeastShareOfWhole = 0.02;
  return std::abs(growth) >= std::max(kLeastSum, whole * kLeastShareOfWhole);
}

}  // namespace sonde::analyze
