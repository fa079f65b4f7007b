#include "inject/bootstrap.h"

#include "base/error.h"
#include "inject/registers.h"
#include "inject/thread_abi.h"

namespace sonde::inject {

std::optional<CodeSegment> segment_in(const abi::Plan& plan, const MemoryArea& area) {
  const uint64_t reach = area.writable ? 1 : area.range.size();
  for (const abi::Segment& each : plan.segments) {
    const FileOffset offset{round_down(each.file_offset, page_size())};
    if (!each.executable || offset - area.offset >= reach) continue;
    const auto segment = segment_mapped_at(plan, area.range.begin + (offset - area.offset), offset);
    if (segment && segment->range.end <= area.range.end) return segment;
  }
  return std::nullopt;
}

RunAddress spare_code(const Memory& memory, std::span<const CodeSegment> segments,
                      std::span<const MemoryArea> areas, size_t size) {
  constexpr uint64_t kAlignment = 4;
  size = round_up(size, kAlignment);
  for (auto segment = segments.rbegin(); segment != segments.rend(); ++segment) {
    const RunRange unused = slack_after(*segment);
    const MemoryArea* area = area_at(areas, unused.begin);
    if (unused.size() >= size && area != nullptr && area->inode != 0) return unused.end - size;
  }
  for (const MemoryArea& area : areas) {
    if (area.path != "[vdso]") continue;
    const RunAddress place = area.range.end - size;
    if (memory.read_array<uint8_t>(place, size) == std::vector<uint8_t>(size)) return place;
  }
  fail("its code leaves no spare bytes to start the agent from");
}

void divert_to_agent(pid_t pid, const Memory& memory, const AgentImage& agent, RunAddress place,
                     const Segment& mailbox, std::optional<RunAddress> agent_address) {
  const abi::Bootstrap& bootstrap = agent.head().bootstrap;
  Registers registers(pid, agent.machine());
  memory.write(place, agent.bytes().subspan(bootstrap.code, bootstrap.size));
  const ThreadAbi& cpu = thread_abi(agent.machine());
  const uint64_t status = registers.get(cpu.status);
  const uint64_t state = (status & cpu.short_instructions) != 0 ? 1 : 0;
  registers.set(cpu.status, status & ~uint64_t{cpu.short_instructions});
  registers.set(bootstrap.entry, registers.get(cpu.pc) | state);
  registers.set(cpu.pc, place.value);
  registers.set(bootstrap.agent_segment, agent.segment());
  registers.set(bootstrap.mailbox_segment, mailbox.id());
  registers.set(bootstrap.cookie, mailbox.offer_to(pid));
  for (const auto& preset : std::span(bootstrap.presets, bootstrap.preset_count)) {
    registers.set(preset.place, preset.value);
  }
  if (agent_address && word_size(agent.machine()) == 8) {
    registers.set(cpu.arguments[1], agent_address->value);  // Of shmat.
  }
  registers.write_back();
}

}  // namespace sonde::inject
