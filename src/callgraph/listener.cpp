#include "callgraph/listener.h"

#include <algorithm>
#include <future>
#include <optional>

namespace sonde::callgraph {
namespace {

using code::Flow;
using code::Instruction;
using code::Operand;

// clang sends what cannot happen to the very end of the function.
bool is_dead_end(const binary::FunctionList& list, const Instruction& jump, LinkRange near) {
  return jump.target == near.end && list.body_at(jump.target) == nullptr;
}

}  // namespace

Listener::Listener(code::CodeMap& map, const Words& words)
    : pointed_at(map.bounds()), loads_slot(map.bounds()), map_(map), words_(words) {
  branches.reserve(map.bounds().size() / 32);
}

void Listener::scan_in_halves(code::Cpu& spare) {
  const std::span<const binary::Body> bodies = map_.functions().bodies;
  const LinkAddress middle = map_.bounds().begin + map_.bounds().size() / 2;
  const auto half = static_cast<size_t>(std::ranges::count_if(
      bodies, [&](const binary::Body& body) { return body.range.begin < middle; }));
  std::optional<code::CodeMap> later_map;
  std::optional<Listener> later;
  auto helper = std::async(std::launch::async, [&] {
    later.emplace(later_map.emplace(map_.module(), map_.functions(), spare), words_);
    later_map->scan_bodies(bodies.subspan(half), later->ear());
  });
  map_.scan_bodies(bodies.first(half), ear());
  helper.get();
  helper = std::async(std::launch::async, [&] {
    branches.insert(branches.end(), later->branches.begin(), later->branches.end());
    loads.insert(loads.end(), later->loads.begin(), later->loads.end());
    pointed_at.add(later->pointed_at);
    loads_slot.add(later->loads_slot);
  });
  map_.absorb(*later_map);
  helper.get();
}

void Listener::scan() { map_.scan_all(ear()); }

code::CodeMap::Listener Listener::ear() {
  return [this](std::span<const Instruction> batch, bool sure) { hear(batch, sure); };
}

void Listener::hear(std::span<const Instruction> batch, bool sure) {
  if (batch.empty()) return;
  const binary::FunctionList& list = map_.functions();
  const binary::Module& module = map_.module();
  const code::Cpu& cpu = map_.cpu();
  if (!sure) {
    // In a function, it is likely a case that only a table leads to. Elsewhere it is data.
    const Instruction& in = batch.front();
    const binary::Body* body = list.body_at(in.address);
    const binary::Body* goal = list.body_at(in.target);
    const bool enters = goal != nullptr && (goal->stubs || goal->range.begin == in.target);
    if (body == nullptr || (body->open_ended && !enters) ||
        ((in.is_jump() || in.flow == Flow::kCall) && !enters)) {
      return;
    }
  }
  const LinkRange near{batch.front().address, batch.back().end()};
  const LinkRange text = map_.bounds();
  const bool is_one = sure && !may_hold_many(list, list.body_at(near.begin));
  const Bytes bytes = module.position_independent() ? Bytes() : module.bytes_in(near);
  for (const Instruction& in : batch) {
    if (in.flow >= Flow::kBranch) {
      const bool stays =
          in.is_jump() && is_one && (near.contains(in.target) || is_dead_end(list, in, near));
      if (in.flow >= Flow::kReturn || stays || !(in.is_indirect() || text.contains(in.target)))
        continue;
      branches.push_back({static_cast<uint32_t>(in.address - text.begin),
                          static_cast<uint32_t>(in.target - text.begin), in.size, in.flow});
    } else if (in.operand == Operand::kAddress) {
      pointed_at.add(in.target);
      if (text.contains(in.target)) loads_slot.add(in.address);
    } else if (in.operand == Operand::kLoad || (in.operand == Operand::kMemory && in.resolved)) {
      if (words_.may_be_slot(in.target)) loads.push_back(in);
    } else if (in.size > 4 && in.flow != Flow::kFill && in.end() - near.begin <= bytes.size() &&
               in.address >= near.begin) {
      pointed_at.add(cpu.absolute_operand(bytes.subspan(in.address - near.begin, in.size)));
    }
  }
}

}  // namespace sonde::callgraph
