#include "calls/durations.h"

#include <gtest/gtest.h>

#include <numeric>
#include <random>

namespace sonde::calls {
namespace {

TEST(Durations, PercentilesAreWithinOnePercentAndTheRestIsExact) {
  std::mt19937_64 random(1);
  for (const size_t count : {1, 2, 63, 64, 65, 1000, 150'000}) {
    for (const unsigned bits : {1, 7, 12, 40}) {  // With one bit, the buckets overflow.
      Durations durations;
      std::vector<uint64_t> samples(count);
      for (uint64_t& sample : samples) {
        sample = random() >> (63 - random() % bits);
        durations.add(sample);
      }
      std::ranges::sort(samples);
      EXPECT_EQ(durations.count(), count);
      EXPECT_EQ(durations.sum(), std::accumulate(samples.begin(), samples.end(), uint64_t{0}));
      EXPECT_EQ(durations.min(), samples.front());
      EXPECT_EQ(durations.max(), samples.back());
      for (const unsigned per_mille : {1, 250, 500, 990, 999}) {
        const auto exact = static_cast<double>(samples[(count * per_mille + 999) / 1000 - 1]);
        EXPECT_NEAR(durations.percentile(per_mille), exact, exact / 100) << count << " " << bits;
      }
    }
  }
}

}  // namespace
}  // namespace sonde::calls
