#include "base/syscall_names.h"

#include <fmt/core.h>

#include <algorithm>

namespace sonde {
namespace {

constexpr uint32_t kNone = UINT32_MAX;

struct Row {
  std::string_view name;
  std::array<uint32_t, kMachines.size()> numbers;
};

constexpr Row kRows[] = {
#include "base/syscall_numbers.inc"
};
static_assert(std::ranges::is_sorted(kRows, {}, &Row::name));

size_t column_of(Machine machine) {
  return static_cast<size_t>(std::ranges::find(kMachines, machine) - kMachines.begin());
}

}  // namespace

std::string_view syscall_name(Machine machine, uint32_t number) {
  const size_t column = column_of(machine);
  const Row* row =
      std::ranges::find(kRows, number, [=](const Row& each) { return each.numbers[column]; });
  return number == kNone || row == std::end(kRows) ? std::string_view() : row->name;
}

std::string syscall_label(Machine machine, int32_t number) {
  const std::string_view name = syscall_name(machine, static_cast<uint32_t>(number));
  if (!name.empty()) return std::string(name);
  const uint64_t word = word_size(machine) == 8 ? UINT64_MAX : UINT32_MAX;
  return fmt::format("syscall_{:#x}", static_cast<uint64_t>(int64_t{number}) & word);
}

std::optional<uint32_t> syscall_number(Machine machine, std::string_view name) {
  const Row* row = std::ranges::lower_bound(kRows, name, {}, &Row::name);
  if (row == std::end(kRows) || row->name != name) return std::nullopt;
  const uint32_t number = row->numbers[column_of(machine)];
  return number == kNone ? std::nullopt : std::optional(number);
}

}  // namespace sonde
