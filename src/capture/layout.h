// What lies where in one address space: the program's modules, and the tracer's own memory.
#pragma once

#include <algorithm>
#include <map>
#include <optional>

#include "capture/planner.h"
#include "inject/agent_image.h"
#include "inject/apply.h"
#include "inject/resident.h"
#include "inject/static_tables.h"

namespace sonde::capture {

// Values for ranges that do not overlap.
template <typename Value>
class RangeMap {
 public:
  struct Entry {
    RunRange range;
    Value value;
  };

  [[nodiscard]] const Entry* find(RunAddress address) const {
    const auto next = by_end_.upper_bound(address);
    return next != by_end_.end() && next->second.range.contains(address) ? &next->second : nullptr;
  }

  // Removes what overlaps the range, and calls `removed` for each.
  template <typename Removed>
  void add(RunRange range, Value value, Removed removed) {
    auto next = by_end_.upper_bound(range.begin);
    while (next != by_end_.end() && next->second.range.overlaps(range)) {
      removed(next->second);
      next = by_end_.erase(next);
    }
    by_end_.insert_or_assign(range.end, Entry{range, std::move(value)});
  }
  void add(RunRange range, Value value) {
    add(range, std::move(value), [](const Entry&) {});
  }

  [[nodiscard]] auto begin() const { return by_end_.begin(); }
  [[nodiscard]] auto end() const { return by_end_.end(); }

 private:
  std::map<RunAddress, Entry> by_end_;
};

struct LoadedModule {
  const PlannedModule* planned = nullptr;
  uint64_t bias = 0;
  bool loads_libraries = false;

  [[nodiscard]] bool is(const LoadedModule& other) const {
    return planned == other.planned && bias == other.bias;
  }
};

struct Layout {
  RangeMap<LoadedModule> modules;
  // With the module whose thunks it holds, if it does. Thunks stay when their module is unloaded,
  // and serve again if it comes back to the same place.
  RangeMap<std::optional<LoadedModule>> tracer;
  bool may_redirect = true;
  const inject::AgentImage* image = nullptr;
  RunAddress agent;
  trace::ModuleId program = 0;
  std::optional<inject::StaticTables> static_tables;
  std::vector<inject::Resident::Region> left_behind;  // By earlier recordings.

  // For the address of a copy, that of the instruction; for one past that, such as a moved call
  // returns to, the instruction's end. Any other stays as it is.
  [[nodiscard]] RunAddress original_of(RunAddress address) const {
    const auto* area = tracer.find(address);
    if (area == nullptr || !area->value) return address;
    const abi::Plan& plan = area->value->planned->plan;
    const uint64_t thumb_bit = Machine{plan.machine} == Machine::kArm ? 1 : 0;
    const uint64_t offset = (address - area->range.begin) | thumb_bit;
    const auto next = std::ranges::upper_bound(plan.copies, offset, {}, &abi::Copy::offset);
    if (next == plan.copies.begin()) return address;
    const abi::Copy& copy = next[-1];
    return {area->value->bias + copy.address +
            ((copy.offset | thumb_bit) < offset ? copy.size : 0)};
  }
  [[nodiscard]] bool was_left(uint32_t flag, RunRange range) const {
    return std::ranges::any_of(left_behind, [&](const inject::Resident::Region& region) {
      return (region.flags & flag) != 0 && region.range.overlaps(range);
    });
  }

  [[nodiscard]] std::optional<trace::Location> locate(RunAddress address) const {
    const auto* module = modules.find(address);
    if (module == nullptr) return std::nullopt;
    return trace::Location{module->value.planned->id, {address.value - module->value.bias}};
  }
};

}  // namespace sonde::capture
