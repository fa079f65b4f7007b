#include "inject/bootstrap.h"

#include "inject/registers.h"

namespace sonde::inject {

RunRange bootstrap_place(const AgentImage& agent, RunRange unused) {
  constexpr uint64_t kAlignment = 4;
  const RunAddress begin{round_up(unused.begin.value, kAlignment)};
  const RunRange place{begin, begin + agent.head().bootstrap.size};
  return place.end <= unused.end ? place : RunRange{};
}

void divert_to_agent(pid_t pid, const Memory& memory, const AgentImage& agent, RunAddress place,
                     const Segment& mailbox) {
  const abi::Bootstrap& bootstrap = agent.head().bootstrap;
  Registers registers(pid, agent.machine());
  memory.write(place, agent.bytes().subspan(bootstrap.code, bootstrap.size));
  const uint64_t status = registers.get(bootstrap.status);
  const uint64_t state = (status & bootstrap.state_mask) != 0 ? 1 : 0;
  registers.set(bootstrap.status, status & ~uint64_t{bootstrap.state_mask});
  registers.set(bootstrap.entry, registers.get(bootstrap.program_counter) | state);
  registers.set(bootstrap.program_counter, place.value);
  registers.set(bootstrap.agent_segment, agent.segment());
  registers.set(bootstrap.mailbox_segment, mailbox.id());
  registers.set(bootstrap.cookie, mailbox.offer_to(pid));
  for (const auto& preset : std::span(bootstrap.presets, bootstrap.preset_count)) {
    registers.set(preset.place, preset.value);
  }
  registers.write_back();
}

}  // namespace sonde::inject
