// A slot also gives the address of its function, which the program may compare. So slots are left
// alone, and each instruction that calls through one is changed instead, whether or not it is in a
// PLT.
#include "patch/imports.h"

#include <algorithm>
#include <functional>
#include <unordered_map>

#include "code/pointer_flow.h"
#include "patch/roles.h"

namespace sonde::patch {

uint64_t hash_of_name(std::string_view name) { return std::hash<std::string_view>()(name) | 1; }

void choose_imports(const Layout& layout, const Options& options, Probes& probes, Result& result) {
  const code::CodeMap& map = layout.map();
  std::vector<code::Instruction> uses = map.slot_uses();
  std::ranges::stable_sort(uses, {}, &code::Instruction::address);

  std::unordered_map<std::string_view, uint32_t> by_name;  // Gives an outcome.
  std::unordered_map<uint64_t, uint32_t> by_slot;          // Gives a probe.
  std::vector<std::string_view> escaped;
  for (const code::Instruction& use : uses) {
    const std::string_view name = map.import_at(use.target)->name;
    if (layout.frozen().any_in(use.range())) continue;
    if (!use.is_indirect() && !is_only_called(map, use)) {
      if (use.operand == code::Operand::kLoad) escaped.push_back(name);
      continue;
    }
    const auto [named, is_new] = by_name.try_emplace(name, result.functions.size());
    if (is_new) {
      const bool traced = options.trace_import(name);
      result.functions.push_back(
          {.name = name,
           .address = use.target,
           .imported = true,
           .state = traced ? Outcome::State::kTraced : Outcome::State::kExcluded,
           .reason = traced ? untimed_by_name(name) : ""});
    }
    const Outcome& outcome = result.functions[named->second];
    if (outcome.state != Outcome::State::kTraced) continue;
    const auto [slot, is_new_slot] = by_slot.try_emplace(use.target.value, probes.imports.size());
    if (is_new_slot) {
      probes.imports.push_back(
          {use.target, named->second, hash_of_name(name),
           outcome.reason.empty() ? abi::ReturnRule::kRedirect : abi::ReturnRule::kKeep});
    }
    probes.import_uses.push_back({use, slot->second});
  }

  std::ranges::sort(escaped);
  escaped.erase(std::unique(escaped.begin(), escaped.end()), escaped.end());
  std::erase_if(escaped, [&](std::string_view name) {
    // The start-up code of every module tests for these before it calls them, if they exist at all.
    return name.starts_with("_ITM_") || name == "__gmon_start__" || !options.trace_import(name);
  });
  result.escaped_imports = std::move(escaped);
}

}  // namespace sonde::patch
