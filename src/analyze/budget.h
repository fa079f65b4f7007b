// The language of budgets: `max(control_step) < 500us`.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace sonde::analyze {

enum class Measure : uint8_t { kMax, kMin, kPercentile, kMean, kTotal, kJitter, kCalls, kCount };

// The outcomes of comparing a value with the bound that satisfy a budget.
struct Comparison {
  bool below = false;
  bool equal = false;
  bool above = false;
};

struct Budget {
  static constexpr uint64_t kWhole = 100'000'000;

  std::string text;  // As it was written.
  Measure measure = Measure::kMax;
  uint64_t share = 0;  // Of a percentile, out of kWhole.
  std::string function;
  std::string counted;
  Comparison allows;
  uint64_t bound = 0;  // Nanoseconds, or a count.

  [[nodiscard]] bool is_time() const { return measure < Measure::kCalls; }
  [[nodiscard]] bool is_met_by(uint64_t value) const {
    return value < bound ? allows.below : value == bound ? allows.equal : allows.above;
  }
};

// Throws a UsageError.
Budget parse_budget(std::string_view text);

// One to a line, with comments from `#`. Errors give `name` and the line.
std::vector<Budget> parse_budgets(std::string_view text, const std::string& name);

}  // namespace sonde::analyze
