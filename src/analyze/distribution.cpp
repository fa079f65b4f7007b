#include "analyze/distribution.h"

#include <algorithm>

namespace sonde::analyze {
namespace {

// The neighbours of `ns` among 0, 1, 2, 5, 10, 20 and so on.
HistogramBin round_numbers_around(uint64_t ns) {
  HistogramBin bin{0, 1};
  for (unsigned step = 0; bin.below_ns <= ns; ++step) {
    bin = {bin.below_ns, step % 3 == 1 ? bin.below_ns * 2 + bin.below_ns / 2 : bin.below_ns * 2};
  }
  return bin;
}

}  // namespace

std::optional<Distribution> summarise(const calls::Durations& durations) {
  const uint64_t count = durations.count();
  if (count == 0) return std::nullopt;
  return Distribution{.mean = (durations.sum() + count / 2) / count,
                      .min = durations.min(),
                      .p50 = durations.percentile(500),
                      .p99 = durations.percentile(990),
                      .p999 = durations.percentile(999),
                      .max = durations.max()};
}

std::vector<HistogramBin> histogram_of(const Model& model, const calls::Durations& durations) {
  std::vector<HistogramBin> bins;
  if (durations.count() == 0) return bins;
  const uint64_t least = model.to_ns(durations.min());
  const uint64_t most = model.to_ns(durations.max());
  // No bin is narrower than a step of the clock, or than a few of the buckets that fill it.
  const uint64_t step = model.resolution_ns();
  const uint64_t width =
      round_numbers_around(std::max({(most - least) / 16, most / 50, step, uint64_t{1}}) - 1)
          .below_ns;
  const bool even = most / 8 <= std::max(least, step);
  for (const auto& [ticks, calls] : durations.counts()) {
    const uint64_t ns = model.to_ns(ticks);
    const HistogramBin bin = even ? HistogramBin{ns / width * width, ns / width * width + width}
                             : ns < step ? HistogramBin{0, step}
                                         : round_numbers_around(ns);
    if (bins.empty() || bins.back().below_ns != bin.below_ns) {
      bins.push_back(
          {std::max(bin.from_ns, bins.empty() ? 0 : bins.back().below_ns), bin.below_ns});
    }
    bins.back().calls += calls;
  }
  return bins;
}

}  // namespace sonde::analyze
