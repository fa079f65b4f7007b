#include "calls/durations.h"

#include <utility>

namespace sonde::calls {
namespace {

constexpr size_t kMostSamples = 64;
constexpr uint64_t kLongestSample = uint64_t{1} << 62;  // Decades. It keeps bucket_of() positive.
constexpr uint32_t kGrowthStep = 32;

}  // namespace

uint64_t Durations::start_of(uint32_t bucket) {
  return static_cast<uint64_t>(std::bit_cast<double>(uint64_t{bucket} << kDroppedBits)) - kBias;
}

void Durations::add_slowly(uint64_t ticks) {
  min_ = std::min(min_, ticks);
  max_ = std::max(max_, ticks);
  if (!storage_) storage_ = std::make_unique<Storage>();
  if (bucket_count_ > 0) return add_to_bucket(ticks);
  storage_->samples.push_back(ticks);
  if (storage_->samples.size() < kMostSamples) return;
  for (const uint64_t sample : std::vector(std::move(storage_->samples))) add_to_bucket(sample);
}

void Durations::add_to_bucket(uint64_t ticks) {
  const uint32_t bucket = bucket_of(std::min(ticks, kLongestSample));
  if (bucket - first_bucket_ >= bucket_count_) {
    uint32_t first = bucket / kGrowthStep * kGrowthStep;
    if (bucket_count_ == 0) first_bucket_ = first;
    const uint32_t end = std::max(first + kGrowthStep, first_bucket_ + bucket_count_);
    first = std::min(first, first_bucket_);
    std::vector<uint16_t> counts(end - first);
    std::ranges::copy(storage_->counts, counts.begin() + (first_bucket_ - first));
    storage_->counts = std::move(counts);
    counts_ = storage_->counts.data();
    first_bucket_ = first;
    bucket_count_ = end - first;
  }
  if (++counts_[bucket - first_bucket_] == 0) carry(bucket);
  const bool covers = max_ <= kLongestSample && bucket_of(min_) >= first_bucket_ &&
                      bucket_of(max_) < first_bucket_ + bucket_count_;
  covered_ = covers ? max_ - min_ + 1 : 0;
}

void Durations::carry(uint32_t bucket) { storage_->overflow[bucket] += UINT16_MAX + 1; }

uint64_t Durations::count_at(uint32_t index) const {
  if (storage_->overflow.empty()) return counts_[index];
  const auto overflow = storage_->overflow.find(first_bucket_ + index);
  return counts_[index] + (overflow == storage_->overflow.end() ? 0 : overflow->second);
}

void Durations::add(const trace::Spread& spread) {
  if (spread.counts.empty()) return;
  covered_ = 0;
  sum_ += spread.sum;
  min_ = std::min(min_, spread.min);
  max_ = std::max(max_, spread.max);
  uint64_t value = 0;
  for (size_t index = 0; index < spread.counts.size(); ++index) {
    value += spread.steps[index];
    const uint64_t ticks = std::min(std::clamp(value, spread.min, spread.max), kLongestSample);
    uint64_t rest = spread.counts[index];
    do {
      add_slowly(ticks);
    } while (--rest > 0 && bucket_count_ == 0);
    if (rest > 0) storage_->overflow[bucket_of(ticks)] += rest;
  }
}

trace::Spread Durations::spread() const {
  if (!storage_) return {};
  trace::Spread spread{sum_, min_, max_};
  uint64_t previous = 0;
  for (const auto& [ticks, count] : counts()) {
    spread.steps.push_back(ticks - std::exchange(previous, ticks));
    spread.counts.push_back(count);
  }
  return spread;
}

std::pair<uint64_t, uint64_t> Durations::count_from(uint64_t ticks) const {
  const uint64_t all = count();
  if (all == 0 || ticks > max_) return {0, 0};
  if (ticks <= min_) return {all, all};
  uint64_t sure = 0;
  uint64_t unsure = 0;
  for (const uint64_t sample : storage_->samples) sure += sample >= ticks ? 1 : 0;
  for (uint32_t index = 0; index < bucket_count_; ++index) {
    if (start_of(first_bucket_ + index + 1) <= ticks) continue;
    (start_of(first_bucket_ + index) >= ticks ? sure : unsure) += count_at(index);
  }
  return {std::max<uint64_t>(sure, 1), std::min(sure + unsure, all - 1)};
}

uint64_t Durations::count() const {
  if (!storage_) return 0;
  uint64_t count = storage_->samples.size();
  for (const uint16_t each : storage_->counts) count += each;
  for (const auto& [bucket, more] : storage_->overflow) count += more;
  return count;
}

uint64_t Durations::percentile(unsigned per_mille) const {
  const uint64_t all = count();
  const uint64_t rank = std::max<uint64_t>((all * per_mille + 999) / 1000, 1);
  if (rank >= all) return max_;
  if (bucket_count_ == 0) {
    std::vector<uint64_t> sorted = storage_->samples;
    const auto wanted = sorted.begin() + static_cast<ptrdiff_t>(rank - 1);
    std::nth_element(sorted.begin(), wanted, sorted.end());
    return *wanted;
  }
  uint32_t index = 0;
  for (uint64_t seen = count_at(0); seen < rank;) seen += count_at(++index);
  return middle_of(index);
}

std::vector<std::pair<uint64_t, uint64_t>> Durations::counts() const {
  std::vector<std::pair<uint64_t, uint64_t>> all;
  if (!storage_) return all;
  for (const uint64_t sample : storage_->samples) all.emplace_back(sample, 1);
  std::ranges::sort(all);
  for (uint32_t index = 0; index < bucket_count_; ++index) {
    if (const uint64_t count = count_at(index); count > 0)
      all.emplace_back(middle_of(index), count);
  }
  return all;
}

uint64_t Durations::middle_of(uint32_t index) const {
  const uint64_t start = start_of(first_bucket_ + index);
  const uint64_t last = start_of(first_bucket_ + index + 1) - 1;
  return std::clamp(start + (last - start) / 2, min_, max_);
}

}  // namespace sonde::calls
