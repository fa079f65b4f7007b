// One recording of each build says nothing of how recordings vary, and a million calls make any
// difference "significant", even that of a busy neighbour. So the calls' own spread is only one
// term of the margin. The others are measured across functions, most of which did not change: how
// far they all drifted, how far each strays from that, and how long the odd call was held up.
#include "analyze/diff_noise.h"

#include <algorithm>
#include <cmath>

#include "analyze/overhead.h"

namespace sonde::analyze {
namespace {

constexpr double kLeastShare = 0.15;
constexpr double kLeastShareInKernel = 1;  // Its work depends on caches and lists that all share.
constexpr double kMoreForMean = 0.35;
constexpr double kMoreForMeanUnseen = 1.85;
constexpr double kLeastSum = 100e3;
constexpr double kLeastShareOfRun = 0.005;
constexpr double kColdCall = 1e3;  // What cold caches add to a call that is made now and then.
constexpr double kWakeUp = 100e3;
constexpr double kErrors = 3;

constexpr double kMostDrift = 1.6;  // Beyond this it is the program, such as a build with -O0.
constexpr double kMostScatter = 0.6;
constexpr double kScatters = 4;
constexpr uint64_t kFewestForWitness = 20;
constexpr size_t kFewestWitnesses = 3;
constexpr size_t kWitnessesForMedian = 8;

constexpr double kLeastStall = 500e3;
constexpr double kTimeSlice = 1.5e6;
constexpr double kBusyStall = 10e6;
constexpr double kMostStall = 30e6;
constexpr double kBusyShare = 0.25;  // Of the run, in interference.
constexpr double kTailFactor = 3;
constexpr double kLeastTail = 2e3;  // Cold caches cost this much.

double quantile_of(std::vector<double>& values, size_t one_in) {
  const auto place = values.begin() + static_cast<ptrdiff_t>(values.size() / one_in);
  std::ranges::nth_element(values, place);
  return *place;
}

void measure_drift(std::vector<double> logs, Noise& noise) {
  if (logs.size() < kFewestWitnesses) return;
  double drift = 0;
  if (logs.size() < kWitnessesForMedian) {
    // Among so few, the changed ones may be the majority. Only what all have in common is drift.
    const auto [least, most] = std::ranges::minmax(logs);
    drift = std::clamp(0.0, least, most);
  } else {
    drift = quantile_of(logs, 2);
    for (double& value : logs) value = std::abs(value - drift);
    const double stray = quantile_of(logs, logs.size() < 4 * kWitnessesForMedian ? 4 : 2);
    noise.scatter = std::min(kScatters * std::expm1(stray), kMostScatter);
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

// Judges one call's own time or its whole time.
class Trial {
 public:
  Trial(const Noise& noise, const Evidence& evidence, Spread Samples::*member)
      : noise_(noise), evidence_(evidence), member_(member) {}

  [[nodiscard]] std::optional<Change> verdict() const {
    const uint64_t count = std::min(spread(kOld).count, spread(kNew).count);
    if (count == 0 || fills_the_same_time()) return std::nullopt;
    const auto calls = static_cast<double>(count);
    const double kernel = evidence_.layer > Layer::kLibrary ? 1
                          : member_ == &Samples::own
                              ? 0
                              : std::min(samples(kOld).kernel_share, samples(kNew).kernel_share);
    const double share = noise_.scatter + std::lerp(kLeastShare, kLeastShareInKernel, kernel);
    const double floor = 2 * noise_.clock + kLeastSum / calls + wait(calls) +
                         std::min(kColdCall, kLeastShareOfRun * noise_.run / calls);
    const bool unseen =
        !noise_.sees_preemption || (member_ == &Samples::whole && samples(kOld).estimated);

    if (count >= kFewestForSpread) {
      const double error = kErrors * std::hypot(spread(kOld).error, spread(kNew).error);
      // A call that is longer than a time slice nearly always holds a preemption.
      const bool exposed =
          unseen && std::max(spread(kOld).typical, spread(kNew).typical) > kLeastStall;
      const auto change =
          weigh("typical", &Spread::typical, exposed ? share + 1 : share, floor + error);
      // After a late wake-up, a periodic sleeper catches up with short sleeps.
      const double in_mean = spread(kNew).mean - spread(kOld).mean;
      if (change && (wait(calls) < kWakeUp || in_mean / change->growth() > 0.5)) return change;
    }
    // The time may all be in a few of the calls, which no spread vouches for.
    const bool busy = unseen || noise_.interference > kBusyShare * noise_.run;
    return weigh("mean", &Spread::mean, share + (unseen ? kMoreForMeanUnseen : kMoreForMean),
                 floor + (busy ? 4 : 2) * noise_.stall / calls);
  }

 private:
  [[nodiscard]] const Samples& samples(Side side) const { return *evidence_.samples[side]; }
  [[nodiscard]] const Spread& spread(Side side) const { return samples(side).*member_; }

  // A loop that waits for the clock does less when it is preempted, and is no faster for it.
  [[nodiscard]] bool fills_the_same_time() const {
    Both<double> gross{};
    for (const Side side : kSides) {
      const Spread& whole = samples(side).whole;
      gross[side] = whole.mean + samples(side).interference / static_cast<double>(whole.count);
    }
    const double net = std::abs(samples(kNew).whole.mean - samples(kOld).whole.mean);
    return std::abs(gross[kNew] - gross[kOld]) < std::min(net / 10, gross[kOld] / 50);
  }

  // A sleeper has to get the CPU back, and may be waiting for a thread that was preempted.
  [[nodiscard]] double wait(double calls) const {
    if (member_ == &Samples::own && evidence_.layer != Layer::kKernel) return 0;
    const auto of = [&](Side side) {
      return samples(side).waited / static_cast<double>(spread(side).count);
    };
    return std::min(std::max(of(kOld), of(kNew)), kWakeUp + noise_.interference / calls);
  }

  // More calls bring more probes, so the change must be there without them too.
  [[nodiscard]] std::optional<Change> weigh(std::string_view measure, double Spread::*figure,
                                            double share, double floor) const {
    Both<double> raw{};
    Both<double> probes_of{};
    Change change{measure};
    for (const Side side : kSides) {
      const double value = spread(side).*figure;
      const Samples& of = samples(side);
      const double calls_inside =
          member_ == &Samples::own ? of.children : 2 * std::max(of.inside, of.children);
      const double probes = evidence_.layer > Layer::kLibrary
                                ? 0
                                : noise_.probe[side] * (1 + calls_inside) *
                                      std::min(1.0, (value + 1) / (spread(side).mean + 1));
      probes_of[side] = probes;
      raw[side] = of.estimated ? value + probes : value;
      change.values[side] = std::max(0.0, raw[side] - probes);
    }
    const Rise rise(noise_, raw[kOld], raw[kNew]);
    const double corrected = rise.low_side == kOld ? change.growth() : -change.growth();
    // Own time is what little is left after its children's probes, and errs with their number.
    const double doubt = member_ == &Samples::own ? std::abs(probes_of[kNew] - probes_of[kOld]) : 0;
    if (!rise.exceeds(share, floor) || corrected < std::max(doubt, (rise.high - rise.low) / 5))
      return std::nullopt;
    return change;
  }

  const Noise& noise_;
  const Evidence& evidence_;
  Spread Samples::*member_;
};

}  // namespace

Noise measure_noise(Both<const Model*> models, const Matching& matching,
                    const Both<std::vector<Samples>>& samples, bool raw) {
  Noise noise{.sees_preemption = true};
  for (const Side side : kSides) {
    const Model* model = models[side];
    const trace::Clock& clock = model->contents().clock;
    noise.probe[side] = raw ? 0 : mean_probe_ns(model->contents());
    noise.clock = std::max({noise.clock, clock.resolution_ns, clock.probe_ns});
    const size_t kernel = static_cast<size_t>(Layer::kKernel);
    noise.sees_preemption = noise.sees_preemption && model->contents().layers[kernel].recorded &&
                            model->contents().lost_events[kernel] == 0;
  }
  std::vector<double> logs;
  std::vector<double> outliers;
  double longest_interference = 0;
  Both<double> interference{};
  for (MatchId id = 1; id < matching.matches.size(); ++id) {
    const Spread& before = samples[kOld][id].own;
    const Spread& after = samples[kNew][id].own;
    const Match& match = matching.matches[id];
    for (const Side side : kSides) {
      if (!match.interference) break;
      const Spread& each = samples[side][id].whole;
      longest_interference = std::max(longest_interference, each.max);
      interference[side] += each.mean * static_cast<double>(each.count);
    }
    if (match.callee.layer > Layer::kLibrary ||
        std::min(before.count, after.count) < kFewestForWitness) {
      continue;
    }
    outliers.push_back(std::abs((after.max - after.p99) - (before.max - before.p99)));
    const auto [fewer, more] = std::minmax(samples[kOld][id].children, samples[kNew][id].children);
    if (std::min(before.typical, after.typical) > 2 * noise.clock && more <= fewer * 1.05) {
      logs.push_back(std::log(after.typical / before.typical));
    }
  }
  measure_drift(std::move(logs), noise);

  noise.interference = std::max(interference[kOld], interference[kNew]);

  // A machine that is busy where a trace can see it is also busy where it cannot, as in its host.
  noise.stall = noise.sees_preemption
                    ? std::clamp(2 * longest_interference, kLeastStall, kMostStall)
                    : kBusyStall;
  // A stall hits whatever is running, so what three functions suffered was not their own doing.
  if (outliers.size() >= kWitnessesForMedian) {
    std::ranges::nth_element(outliers, outliers.begin() + 2, std::greater());
    noise.stall = std::max(noise.stall, 3 * outliers[2]);
  }

  return noise;
}

std::optional<Change> judge_own(const Noise& noise, const Evidence& evidence) {
  return Trial(noise, evidence, &Samples::own).verdict();
}

std::optional<Change> judge_whole(const Noise& noise, const Evidence& evidence) {
  return Trial(noise, evidence, &Samples::whole).verdict();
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
    double stall = (calls < 3 ? 2 : 1) * noise.stall / std::pow(calls, 1.25);
    const bool unseen = !noise.sees_preemption || high.estimated;
    const bool often_preempted =
        unseen && low.whole.mean * static_cast<double>(count) > calls * kTimeSlice;
    if (often_preempted) {
      stall = std::max(noise.stall, kBusyStall);
    } else if (high.estimated || 2 * high.longest_wait > rise.high - rise.low) {
      stall = std::max(noise.stall, kBusyStall) / std::sqrt(calls);
    }
    // A slowest call that did far more than any call of the other trace was not merely held up.
    if (calls == 1 && noise.sees_preemption && high.slowest_inside > 2 * low.most_inside + 1) {
      stall = kLeastSum;
    }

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
