#include "analyze/tally.h"

#include <algorithm>

namespace sonde::analyze {
namespace {

constexpr size_t kSamples = 32;
constexpr size_t kTypicalCalls = 7;

// No function, whose address the heap's algorithms would call through.
constexpr auto kHeavier = [](const Call& a, const Call& b) {
  return a.weight != b.weight ? a.weight > b.weight : a.span.begin < b.span.begin;
};

}  // namespace

uint64_t least_ticks(const Model& model, uint64_t ns) {
  uint64_t too_few = 0;
  for (uint64_t step = uint64_t{1} << 61; step > 0; step /= 2) {
    if (model.to_ns(too_few + step) < ns) too_few += step;
  }
  return ns == 0 ? 0 : too_few + 1;
}

void Top::add(Call call, uint64_t weight) {
  if (!wants(weight)) return;
  call.weight = weight;
  if (full()) {
    std::ranges::pop_heap(heap_, kHeavier);
    heap_.pop_back();
  }
  heap_.push_back(call);
  std::ranges::push_heap(heap_, kHeavier);
  if (full()) least_ = heap_.front().weight + 1;
}

std::vector<Call> Top::sorted() const {
  std::vector<Call> calls = heap_;
  std::ranges::sort(calls, kHeavier);
  return calls;
}

// The steps are random, as a fixed one could fall in with a pattern of the program's. They grow
// with the number of calls, so that early and late calls are as likely to stay in the sample.
void Series::keep(const Call& call) {
  slowest_.add(call, call.took());
  if (until_sample_ > 0) return;
  const auto random_below = [this](uint64_t end) {
    random_ = random_ * 6364136223846793005 + 1442695040888963407;
    return (random_ >> 24) % end;
  };
  if (samples_.size() < kSamples) {
    samples_.push_back(call);
  } else {
    samples_[random_below(kSamples)] = call;
  }
  until_sample_ = 1 + random_below(std::max<uint64_t>(2 * sampled_at_ / kSamples, 2) - 1);
  sampled_at_ += until_sample_;
}

std::vector<Call> Series::typical(uint64_t limit) const {
  std::vector<Call> calls = samples_;
  std::erase_if(calls, [&](const Call& call) { return call.took() >= limit; });
  if (calls.empty()) calls = samples_;
  std::ranges::sort(calls, {}, &Call::took);
  const size_t count = std::min(kTypicalCalls, (calls.size() + 2) / 3);
  const auto first = calls.begin() + static_cast<ptrdiff_t>((calls.size() - count) / 2);
  return {first, first + static_cast<ptrdiff_t>(count)};
}

}  // namespace sonde::analyze
