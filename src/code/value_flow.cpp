#include "code/value_flow.h"

#include <algorithm>
#include <utility>

namespace sonde::code {

bool each_writer(const CodeMap& map, LinkAddress site, Register holder, size_t most_steps,
                 const std::function<bool(const Instruction&, const Effects&)>& accept) {
  const Conventions& abi = map.cpu().conventions();
  std::vector<std::pair<LinkAddress, Register>> wanted = {{site, holder}};
  bool known = true;
  const auto want = [&](LinkAddress before, Register source) {
    if (std::ranges::find(wanted, std::pair(before, source)) != wanted.end()) return;
    known = known && wanted.size() < most_steps;
    if (known) wanted.emplace_back(before, source);
  };
  for (size_t i = 0; known && i < wanted.size(); ++i) {
    const LinkAddress at = wanted[i].first;
    holder = wanted[i].second;
    const binary::Function* function = map.functions().function_at(at);
    if (map.pinned().has(at) || map.called().has(at) ||
        (function != nullptr && function->range.begin == at)) {
      return false;
    }
    map.each_jump_to(at, [&](LinkAddress from) { want(from, holder); });
    const std::optional<Instruction> last = map.falling_into(at);
    if (!last) {
      known = known &&
              (map.jumped_to().has(at) || map.at(at).value_or(Instruction()).flow == Flow::kFill);
      continue;
    }
    if (last->is_call() && !has(abi.preserved, holder)) return false;
    const Effects effects = map.effects(*last);
    if (!has(effects.writes, holder)) {
      want(last->address, holder);
    } else if (effects.destination == holder && !effects.constant &&
               effects.source != kNoRegister) {
      want(last->address, effects.source);
    } else if (!accept(*last, effects)) {
      return false;
    }
  }
  return known;
}

std::optional<uint32_t> constant_in(const CodeMap& map, LinkAddress site, Register holder) {
  constexpr size_t kMostSteps = 96;
  std::optional<uint32_t> number;
  const auto agrees = [&](const Instruction&, const Effects& effects) {
    if (!effects.constant || (number && number != effects.constant)) return false;
    number = effects.constant;
    return true;
  };
  return each_writer(map, site, holder, kMostSteps, agrees) ? number : std::nullopt;
}

}  // namespace sonde::code
