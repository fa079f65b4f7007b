// Numbers that must not be mixed up get types of their own.
#pragma once

#include <chrono>
#include <compare>
#include <cstdint>

namespace sonde {

// A point on one axis. Distances along it are plain integers.
template <typename Axis>
struct Point {
  uint64_t value = 0;

  auto operator<=>(const Point&) const = default;
  constexpr Point operator+(uint64_t distance) const { return {value + distance}; }
  constexpr Point operator-(uint64_t distance) const { return {value - distance}; }
  constexpr uint64_t operator-(Point other) const { return value - other.value; }
};

using FileOffset = Point<struct FileAxis>;
using LinkAddress = Point<struct LinkAxis>;  // As in the ELF file.
using RunAddress = Point<struct RunAxis>;    // In a traced process.
using Ticks = Point<struct CounterAxis>;     // A reading of the recording's clock.
using Nanos = std::chrono::nanoseconds;

template <typename P>
struct Range {
  P begin;
  P end;

  bool operator==(const Range&) const = default;
  [[nodiscard]] constexpr uint64_t size() const { return end - begin; }
  [[nodiscard]] constexpr bool contains(P point) const { return begin <= point && point < end; }
  [[nodiscard]] constexpr bool overlaps(Range other) const {
    return begin < other.end && other.begin < end;
  }
};

using LinkRange = Range<LinkAddress>;
using RunRange = Range<RunAddress>;

constexpr uint64_t round_down(uint64_t value, uint64_t unit) { return value / unit * unit; }
constexpr uint64_t round_up(uint64_t value, uint64_t unit) {
  return round_down(value + unit - 1, unit);
}

}  // namespace sonde
