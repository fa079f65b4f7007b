#include "inject/apply.h"

#include <algorithm>
#include <cstring>

#include "base/error.h"

namespace sonde::inject {
namespace {

constexpr uint64_t kLowestAddress = 0x10000;  // The usual vm.mmap_min_addr.
constexpr uint64_t kLongestRun = 1 << 20;

std::vector<uint8_t> relocated(std::vector<uint8_t> bytes, std::span<const abi::Fixup> fixups,
                               uint64_t bias, RunAddress area) {
  for (const abi::Fixup& fixup : fixups) {
    if (uint64_t{fixup.offset} + fixup.size() > bytes.size())
      fail("its plan has a fixup out of bounds");
    abi::complete(bytes.data(), fixup, bias, area.value);
  }
  return bytes;
}

}  // namespace

RunRange Placement::whole() const {
  abi::Span span{UINT64_MAX, 0};
  for (const abi::Segment& segment : plan->segments) {
    span = {std::min(span.begin, segment.span.begin), std::max(span.end, segment.span.end)};
  }
  return at_run_time(span);
}

std::optional<CodeSegment> segment_mapped_at(const abi::Plan& plan, RunAddress address,
                                             FileOffset offset) {
  for (const abi::Segment& segment : plan.segments) {
    if (!segment.executable || round_down(segment.file_offset, page_size()) != offset.value)
      continue;
    const Placement module{&plan, address.value - round_down(segment.span.begin, page_size())};
    return CodeSegment{module, module.at_run_time(segment.span)};
  }
  return std::nullopt;
}

RunRange slack_after(const CodeSegment& segment) {
  const RunRange slack{segment.range.end, {round_up(segment.range.end.value, page_size())}};
  const bool used =
      std::ranges::any_of(segment.module.plan->segments, [&](const abi::Segment& each) {
        return segment.module.at_run_time(each.span).overlaps(slack);
      });
  return used ? RunRange{} : slack;
}

RunRange find_room(const Placement& module, std::span<const MemoryArea> areas) {
  const uint64_t page = page_size();
  const uint64_t size = round_up(module.plan->area.size(), page);
  const RunRange whole = module.whole();
  const RunRange reached = module.at_run_time(module.plan->reached);
  const uint64_t reach = module.plan->reach - page;
  const uint64_t lowest =
      module.plan->area_lies_above
          ? whole.end.value
          : std::max(reached.end.value - std::min(reached.end.value, reach), kLowestAddress);
  const uint64_t highest = round_down(reached.begin.value + reach, page);

  // The nearest gap below the module is best. Above it, the heap grows, so there the farthest is.
  std::optional<uint64_t> below;
  std::optional<uint64_t> above;
  uint64_t gap_begin = 0;
  for (const MemoryArea& area : areas) {
    const uint64_t end = std::min(area.range.begin.value, highest);
    const bool near_stack = area.path == "[stack]" && area.range.begin.value < highest + reach;
    if (!near_stack && std::max(gap_begin, lowest) + size <= end) {
      (end <= whole.begin.value ? below : above) = end - size;
    }
    gap_begin = area.range.end.value;
  }
  if (!below && !above) fail("no addresses are free within a branch's reach of it");
  const RunAddress begin{below ? *below : *above};
  return {begin, begin + size};
}

std::vector<uint8_t> thunks_at(const Placement& module, RunAddress area,
                               const abi::ImageHead& agent, RunAddress agent_address) {
  auto bytes = relocated(module.plan->area, module.plan->area_fixups, module.bias, area);
  for (size_t i = 0; i < abi::kEntrances; ++i) {
    const uint64_t entrance = agent_address.value + agent.entrances[i];
    std::memcpy(&bytes[i * abi::kEntranceSize], &entrance, sizeof entrance);
  }
  return bytes;
}

void write_patches(const Memory& memory, const CodeSegment& segment, RunAddress area) {
  const abi::Plan& plan = *segment.module.plan;
  const uint64_t bias = segment.module.bias;
  const auto bytes = relocated(plan.patch_bytes, plan.patch_fixups, bias, area);
  const auto address_of = [&](const abi::Patch& patch) { return RunAddress{patch.address + bias}; };
  auto next = std::ranges::lower_bound(plan.patches, segment.range.begin, {}, address_of);
  const auto last = std::ranges::lower_bound(plan.patches, segment.range.end, {}, address_of);

  // Patches on the same or neighbouring pages go in one read and one write.
  std::vector<uint8_t> run;
  while (next != last) {
    const auto first = next;
    const RunAddress begin = address_of(*first);
    RunAddress end = begin;
    do {
      end = address_of(*next) + next->size;
    } while (++next != last && end - begin < kLongestRun &&
             address_of(*next).value / page_size() <= (end.value - 1) / page_size() + 1);
    run.resize(end - begin);
    memory.read(begin, run);
    for (const abi::Patch& patch : std::span(first, next)) {
      std::copy_n(&bytes[patch.offset], patch.size, &run[address_of(patch) - begin]);
    }
    memory.write(begin, run);
  }
}

}  // namespace sonde::inject
