// The distribution of one function's durations: exact in its sum and extremes, and within 1% in
// its percentiles, in memory that does not grow with the number of calls.
//
// A program has tens of thousands of functions, and most are called a few times. So the first
// samples are kept as they are. After that they go into buckets, 64 to each power of two, of which
// only the range in use exists. A bucket has 16 bits, and the rare overflow is kept aside.
#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <map>
#include <memory>
#include <vector>

#include "trace/reduced.h"

namespace sonde::calls {

class Durations {
 public:
  void add(uint64_t ticks) {
    sum_ += ticks;
    if (ticks - min_ >= covered_) [[unlikely]] {
      return add_slowly(ticks);
    }
    const uint32_t bucket = bucket_of(ticks);
    if (++counts_[bucket - first_bucket_] == 0) [[unlikely]] {
      carry(bucket);
    }
  }

  // As a reduced trace stores it.
  void add(const trace::Spread& spread);
  [[nodiscard]] trace::Spread spread() const;

  [[nodiscard]] uint64_t count() const;
  [[nodiscard]] uint64_t sum() const { return sum_; }
  // These need a sample.
  [[nodiscard]] uint64_t min() const { return min_; }
  [[nodiscard]] uint64_t max() const { return max_; }
  // The least sample that at least `per_mille` in 1,000 do not exceed.
  [[nodiscard]] uint64_t percentile(unsigned per_mille) const;
  // Each duration that stands for some samples, and for how many. Shortest first.
  [[nodiscard]] std::vector<std::pair<uint64_t, uint64_t>> counts() const;
  // The fewest and the most samples that can be at least that long.
  [[nodiscard]] std::pair<uint64_t, uint64_t> count_from(uint64_t ticks) const;

 private:
  static constexpr unsigned kStepBits = 6;
  static constexpr unsigned kDroppedBits = 52 - kStepBits;
  // Added to each sample, so that buckets start out one tick wide and none is wasted on fractions.
  static constexpr uint64_t kBias = uint64_t{1} << kStepBits;

  struct Storage {
    std::vector<uint64_t> samples;  // Until there are buckets.
    std::vector<uint16_t> counts;
    std::map<uint32_t, uint64_t> overflow;  // By bucket.
  };

  // The exponent and the top of the mantissa are a logarithm that takes no branch.
  static uint32_t bucket_of(uint64_t ticks) {
    const auto value = static_cast<double>(static_cast<int64_t>(ticks + kBias));
    return static_cast<uint32_t>(std::bit_cast<uint64_t>(value) >> kDroppedBits);
  }
  static uint64_t start_of(uint32_t bucket);

  void add_slowly(uint64_t ticks);
  void add_to_bucket(uint64_t ticks);
  void carry(uint32_t bucket);
  [[nodiscard]] uint64_t count_at(uint32_t index) const;
  [[nodiscard]] uint64_t middle_of(uint32_t index) const;

  uint64_t sum_ = 0;
  uint64_t min_ = UINT64_MAX;
  uint64_t covered_ = 0;  // So many lengths from min_ on have a bucket, and are no new extreme.
  uint16_t* counts_ = nullptr;  // Those of storage_.
  uint32_t first_bucket_ = 0;
  uint32_t bucket_count_ = 0;
  uint64_t max_ = 0;
  std::unique_ptr<Storage> storage_;
};

}  // namespace sonde::calls
