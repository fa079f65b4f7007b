// Each function's durations over time: the run is cut into equal bins, and a call goes into the one
// in which it ended.
#pragma once

#include <bit>

#include "view/sketch.h"

namespace sonde::view {

class Trends : public calls::Visitor {
 public:
  struct Bin {
    uint64_t calls = 0;
    uint64_t sum = 0;
    uint64_t max = 0;
  };

  explicit Trends(const analyze::Scope& scope)
      : callee_of_site_(scope.model().callee_of_site().data()),
        callees_(scope.model().callees().size()) {
    const calls::Window extent = extent_of(scope);
    const size_t most_bins = std::clamp<size_t>(kBinsOfAll / callees_, 16, 256);
    start_ = extent.begin;
    shift_ = static_cast<unsigned>(std::bit_width(extent.size() / most_bins));
    last_ = extent.size() >> shift_;
    bins_.resize((last_ + 1) * callees_);
  }

  void leave(Data& /*call*/, Data& /*parent*/, const calls::Exit& exit) {
    if (!exit.whole) return;
    const uint64_t index = std::min((exit.time - start_) >> shift_, last_);
    Bin& bin = bins_[index * callees_ + callee_of_site_[exit.site]];
    ++bin.calls;
    bin.sum += exit.whole_ticks;
    bin.max = std::max(bin.max, exit.whole_ticks);
  }

  [[nodiscard]] size_t size() const { return last_ + 1; }
  [[nodiscard]] uint64_t bin_ticks() const { return uint64_t{1} << shift_; }
  [[nodiscard]] const Bin& bin(analyze::CalleeId callee, size_t index) const {
    return bins_[index * callees_ + callee];
  }

 private:
  static constexpr size_t kBinsOfAll = 400'000;

  const analyze::CalleeId* callee_of_site_;
  size_t callees_;
  Ticks start_;
  unsigned shift_;
  uint64_t last_;
  std::vector<Bin> bins_;  // By time first, so that those in use lie together.
};

}  // namespace sonde::view
