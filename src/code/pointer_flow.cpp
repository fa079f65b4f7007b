// Follows a pointer along every path through its function, and through copies between registers,
// until each register that holds it is overwritten.
#include "code/pointer_flow.h"

#include <algorithm>
#include <unordered_map>
#include <utility>
#include <vector>

#include "code/value_flow.h"

namespace sonde::code {
namespace {

class PointerFlow {
 public:
  PointerFlow(const CodeMap& map, const binary::Body& home)
      : map_(map), abi_(map.cpu().conventions()), home_(home) {}

  // Empty if the pointer may escape.
  std::vector<Instruction> find_calls(const Instruction& load) {
    constexpr size_t kMostSteps = 20000;
    reach(load.end(), only(map_.effects(load).destination));
    for (size_t steps = 0; !pending_.empty(); ++steps) {
      const auto [at, holders] = pending_.back();
      pending_.pop_back();
      const std::optional<Instruction> in = map_.at(at);
      if (steps == kMostSteps || !in || !step(*in, holders)) return {};
    }
    return std::move(calls_);
  }

 private:
  void reach(LinkAddress at, Registers holders) {
    if (holders == 0) return;
    Registers& seen = seen_[at.value];
    if ((holders & ~seen) != 0) pending_.emplace_back(at, holders & ~seen);
    seen |= holders;
  }

  // False if the pointer may escape.
  bool step(const Instruction& in, Registers holders) {
    const binary::Body* body =
        home_.range.contains(in.address) ? &home_ : map_.functions().body_at(in.address);
    if (body == nullptr || map_.irregular().has(in.address)) return false;
    const Effects effects = map_.effects(in);
    const Registers source = holders & only(effects.source);
    if (in.is_indirect() && source != 0) {
      calls_.push_back(in);
      holders &= ~source | abi_.preserved;
    } else if (source != 0 && effects.whole && effects.destination != kNoRegister) {
      holders |= only(effects.destination);
    } else if ((effects.reads & holders) != 0) {
      return false;
    } else {
      holders &= ~effects.replaces;
    }

    if (in.is_call()) {
      if ((holders & abi_.arguments) != 0) return false;
      // A caller that knows its callee may keep a value in any register.
      if (in.flow == Flow::kCall && (holders & ~abi_.preserved & ~abi_.results) != 0) return false;
      holders &= abi_.preserved;
      for (const binary::Landing& landing : landings_of(*body)) {
        if (landing.range.contains(in.address)) reach(landing.pad, holders);
      }
      if (in.end() == body->range.end) return true;
    } else if (in.flow == Flow::kReturn) {
      return (holders & (abi_.results | abi_.preserved)) == 0;
    } else if (in.flow == Flow::kIndirectJump) {
      if (source != 0 || in.refers_to_data()) return holders == 0;
      if ((holders & ~abi_.preserved) != 0) return false;
      reach_pins(*body, holders);
      if (body != &home_) reach_pins(home_, holders);
    } else if (in.is_jump()) {
      const binary::Function* function = map_.functions().function_at(in.target);
      if (function != nullptr && function->range.begin == in.target && holders != 0 &&
          in.target != home_.range.begin) {
        return false;
      }
      reach(in.target, holders);
    }
    if (in.falls_through()) reach(in.end(), holders);
    return true;
  }

  // Wherever a jump table may lead.
  void reach_pins(const binary::Body& body, Registers holders) {
    const LinkAddress end = body.range.end;
    for (LinkAddress at = body.range.begin; (at = map_.pinned().first_in({at + 1, end})) != end;) {
      if (map_.starts().has(at)) reach(at, holders);
    }
  }

  const std::vector<binary::Landing>& landings_of(const binary::Body& body) {
    const auto [entry, added] = landings_.try_emplace(&body);
    if (added && body.frame != nullptr) entry->second = read_landings(map_.module(), *body.frame);
    return entry->second;
  }

  const CodeMap& map_;
  const Conventions& abi_;
  const binary::Body& home_;
  std::vector<std::pair<LinkAddress, Registers>> pending_;
  std::unordered_map<uint64_t, Registers> seen_;
  std::unordered_map<const binary::Body*, std::vector<binary::Landing>> landings_;
  std::vector<Instruction> calls_;
};

std::vector<Instruction> find_calls(const CodeMap& map, const Instruction& load) {
  const binary::Body* body = map.functions().body_at(load.address);
  if (body == nullptr || (load.operand != Operand::kLoad && load.operand != Operand::kAddress) ||
      !map.starts().has(load.address)) {
    return {};
  }
  return PointerFlow(map, *body).find_calls(load);
}

}  // namespace

bool is_only_called(const CodeMap& map, const Instruction& load) {
  return !find_calls(map, load).empty();
}

std::vector<Instruction> calls_through(const CodeMap& map, const Instruction& load) {
  constexpr size_t kMostSteps = 2048;
  const auto loads_the_same = [&](const Instruction& writer, const Effects&) {
    return writer.operand == load.operand && writer.target == load.target;
  };
  std::vector<Instruction> calls = find_calls(map, load);
  const bool sure = std::ranges::all_of(calls, [&](const Instruction& call) {
    return each_writer(map, call.address, map.effects(call).source, kMostSteps, loads_the_same);
  });
  if (!sure) calls.clear();
  return calls;
}

}  // namespace sonde::code
