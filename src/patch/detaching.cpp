#include "patch/detaching.h"

#include <algorithm>

namespace sonde::patch {
namespace {

constexpr uint64_t kLongestStub = 32;  // In a PLT, up to its jump.

// The door at a wrapped function's entry, if it is all that the wrapper needs.
std::optional<abi::Span> lone_door(const Layout& layout, const abi::Plan& plan, LinkAddress point) {
  const auto patch = std::ranges::lower_bound(plan.patches, point.value, {}, &abi::Patch::address);
  if (patch == plan.patches.end() || patch->address != point.value ||
      std::ranges::find(layout.near_jumps(), point, &NearJump::address) ==
          layout.near_jumps().end() ||
      layout.map().jumped_to().any_in({point + 1, point + patch->size})) {
    return std::nullopt;
  }
  return abi::Span{patch->address, patch->address + patch->size};
}

uint32_t import_of(const code::CodeMap& map, const Probes& probes, const code::Instruction& call) {
  const binary::Body* body = call.is_indirect() ? nullptr : map.functions().body_at(call.target);
  const bool is_by_stub = body != nullptr && body->stubs;
  const LinkRange range =
      is_by_stub ? LinkRange{call.target, call.target + kLongestStub} : call.range();
  const auto use =
      std::ranges::lower_bound(probes.import_uses, range.begin, {},
                               [](const ImportUse& each) { return each.instruction.address; });
  if (use == probes.import_uses.end() || !range.contains(use->instruction.address))
    return abi::kNoFunction;
  // The stub of an import that is not traced has no use of its own.
  for (auto in = map.at(range.begin); in && in->address < use->instruction.address;
       in = map.at(in->end())) {
    if (!in->falls_through()) return abi::kNoFunction;
  }
  return probes.imports[use->import].function;
}

}  // namespace

std::vector<abi::Span> find_hooks(const Layout& layout, const Probes& probes,
                                  const abi::Plan& plan) {
  const LinkRange text = layout.map().bounds();
  std::vector<abi::Span> hooks;
  for (const EntryProbe& probe : probes.entries) {
    if (!probe.wrapper || probe.wrapper == abi::Entrance::kCancellable ||
        !layout.moved().has(probe.point))
      continue;
    const std::optional<abi::Span> door = lone_door(layout, plan, probe.point);
    if (!door) return {{text.begin.value, plan.patches.back().address + plan.patches.back().size}};
    hooks.push_back(*door);
  }
  // A patch of an unwind table.
  for (const abi::Patch& patch : plan.patches) {
    if (patch.address >= text.end.value)
      hooks.push_back({patch.address, patch.address + patch.size});
  }
  return hooks;
}

std::vector<KnownCall> list_calls(const code::CodeMap& map, const Probes& probes) {
  std::vector<KnownCall> calls;
  const auto add = [&](LinkAddress address) {
    const std::optional<code::Instruction> in = map.at(address);
    if (!in || !in->is_call()) return;
    calls.push_back(
        {in->end(), in->is_indirect() ? LinkAddress{} : in->target, import_of(map, probes, *in)});
  };
  // With unwind tables, a call through a pointer need not be known.
  const binary::FunctionList& list = map.functions();
  if (list.frames.all().size() * 2 < list.functions.size()) {
    const LinkRange text = map.bounds();
    for (LinkAddress at = text.begin; (at = map.starts().first_in({at, text.end})) != text.end;
         at = at + 1)
      add(at);
    return calls;
  }
  map.each_branch([&](LinkAddress from, LinkAddress /*to*/, bool is_call) {
    if (is_call) add(from);
  });
  for (const ImportUse& use : probes.import_uses) add(use.instruction.address);
  std::ranges::sort(calls, {}, &KnownCall::end);
  return calls;
}

}  // namespace sonde::patch
