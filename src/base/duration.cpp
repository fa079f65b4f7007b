#include "base/duration.h"

#include <charconv>
#include <cmath>
#include <utility>

#include "base/error.h"

namespace sonde {

Nanos parse_duration(std::string_view text) {
  // The second spelling of µs has the Greek letter, and the first the micro sign.
  constexpr std::pair<std::string_view, double> kUnits[] = {
      {"ns", 1},   {"us", 1e3}, {"\u00b5s", 1e3}, {"\u03bcs", 1e3},
      {"ms", 1e6}, {"s", 1e9},  {"min", 60e9},    {"h", 3600e9}};
  double number = -1;
  const char* const end = text.data() + text.size();
  std::string_view unit(std::from_chars(text.data(), end, number).ptr, end);
  if (unit.starts_with(' ')) unit.remove_prefix(1);
  if (number == 0 && unit.empty()) return {};
  for (const auto& [name, length] : kUnits) {
    if (unit == name && number >= 0 && number * length < 9e18) {
      return Nanos(std::llround(number * length));
    }
  }
  throw UsageError(
      fmt::format("`{}` is no time. Give a number and a unit: 500us, 0.5ms, 2s", text));
}

std::string format_duration(uint64_t nanoseconds) {
  if (nanoseconds < 1000) return fmt::format("{} ns", nanoseconds);
  auto value = static_cast<double>(nanoseconds) / 1000;
  for (const std::string_view unit : {"µs", "ms", "s"}) {
    if (value < 999.5 || unit == "s") {
      return fmt::format("{:.{}f} {}", value, value < 9.995 ? 2 : value < 99.95 ? 1 : 0, unit);
    }
    value /= 1000;
  }
  return {};
}

}  // namespace sonde
