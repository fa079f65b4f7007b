// A slot also gives the address of its function, which the program may compare. So slots are left
// alone, and each instruction that calls through one is changed instead, whether or not it is in a
// PLT.
#include "patch/imports.h"

#include <algorithm>
#include <array>
#include <functional>
#include <unordered_map>
#include <unordered_set>

#include "binary/linkage.h"
#include "code/pointer_flow.h"
#include "patch/roles.h"

namespace sonde::patch {
namespace {

// Compilers take these addresses in nearly every module: to test whether the function exists, or to
// hand it to a library. No traced code calls through them.
bool is_plumbing(std::string_view name) {
  static constexpr auto kNames = std::to_array<std::string_view>(
      {"__gmon_start__", "__cxa_finalize", "__cxa_pure_virtual", "__cxa_deleted_virtual",
       "__register_frame_info", "__deregister_frame_info", "_Jv_RegisterClasses",
       "__pthread_key_create", "_ZNSt8ios_base4InitD1Ev"});
  return std::ranges::find(kNames, name) != kNames.end() || name.starts_with("_ITM_") ||
         name.ends_with("_personality_v0") || name.ends_with("_eh_personality");
}

bool returns_twice(std::string_view name) {
  return name.ends_with("setjmp") || name.ends_with("vfork") || name == "getcontext" ||
         name == "swapcontext";
}

// The first thing that runs where an exception is caught, in C++ and in Rust, or a longjmp lands.
bool marks_landing(std::string_view name) {
  return name.ends_with("setjmp") || name == "__cxa_begin_catch" ||
         name == "_Unwind_DeleteException";
}

// Those whose addresses the loader writes into variables, such as tables of methods.
std::vector<std::string_view> stored_imports(const binary::Module& module) {
  const binary::Linkage linkage = module.linkage();
  std::vector<std::string_view> names;
  for (const binary::Fixup& fixup : linkage.fixups) {
    const binary::DynamicSymbol& symbol = linkage.symbols[fixup.symbol];
    if (fixup.symbol != 0 && !fixup.is_slot && !symbol.is_data && symbol.address.value == 0) {
      names.push_back(symbol.name);
    }
  }
  return names;
}

// Empty if the import's address escapes.
std::vector<code::Instruction> instructions_to_change(const Layout& layout, const Backend& backend,
                                                      const code::Instruction& use) {
  if (use.is_indirect()) return {use};
  if (layout.map().survey() != nullptr) return {};
  if (backend.retargets_loads) {
    return is_only_called(layout.map(), use) ? std::vector{use} : std::vector<code::Instruction>();
  }
  return calls_through(layout.map(), use);
}

}  // namespace

uint64_t hash_of_name(std::string_view name) { return std::hash<std::string_view>()(name) | 1; }

void choose_imports(const Layout& layout, const Backend& backend, const Options& options,
                    Probes& probes, Result& result) {
  const code::CodeMap& map = layout.map();
  const auto is_wanted = [&](std::string_view name) {
    return options.trace_import && options.trace_import(name);
  };
  std::vector<code::Instruction> uses = map.slot_uses();
  std::ranges::stable_sort(uses, {}, &code::Instruction::address);

  std::unordered_map<std::string_view, uint32_t> by_name;  // Gives an outcome.
  std::unordered_map<uint64_t, uint32_t> by_slot;          // Gives a probe.
  std::vector<std::string_view> escaped = stored_imports(map.module());
  for (const code::Instruction& use : uses) {
    const std::string_view name = map.import_at(use.target)->name;
    if (layout.frozen().any_in(use.range())) continue;
    const std::vector<code::Instruction> changed = instructions_to_change(layout, backend, use);
    if (changed.empty()) {
      escaped.push_back(name);
      continue;
    }
    if (!options.trace_import && !marks_landing(name)) continue;
    const auto [named, is_new] = by_name.try_emplace(name, result.functions.size());
    if (is_new) {
      const bool traced = is_wanted(name);
      result.functions.push_back(
          {.name = name,
           .address = use.target,
           .imported = true,
           .state = traced ? Outcome::State::kTraced : Outcome::State::kExcluded,
           .reason = traced ? untimed_by_name(name) : ""});
    }
    const Outcome& outcome = result.functions[named->second];
    if (outcome.state != Outcome::State::kTraced && !marks_landing(name)) continue;
    const auto [slot, is_new_slot] = by_slot.try_emplace(use.target.value, probes.imports.size());
    if (is_new_slot) {
      probes.imports.push_back(
          {use.target, named->second, hash_of_name(name),
           outcome.reason.empty() ? abi::ReturnRule::kRedirect : abi::ReturnRule::kKeep});
    }
    for (const code::Instruction& in : changed) probes.import_uses.push_back({in, slot->second});
  }
  // Several loads may lead to one call.
  std::vector<ImportUse>& chosen = probes.import_uses;
  const auto address_of = [](const ImportUse& use) { return use.instruction.address; };
  std::ranges::sort(chosen, {}, address_of);
  const auto same = [&](const ImportUse& a, const ImportUse& b) {
    return address_of(a) == address_of(b);
  };
  chosen.erase(std::unique(chosen.begin(), chosen.end(), same), chosen.end());

  // A survey may lose track of the loads from a slot. But no slot is there for nothing.
  if (map.survey() != nullptr) {
    std::unordered_set<uint64_t> used;
    for (const code::Instruction& use : uses) used.insert(use.target.value);
    for (const binary::ImportSlot& slot : map.imports()) {
      if (!used.contains(slot.slot.value)) escaped.push_back(slot.name);
    }
  }
  std::ranges::sort(escaped);
  escaped.erase(std::unique(escaped.begin(), escaped.end()), escaped.end());
  std::erase_if(escaped,
                [&](std::string_view name) { return is_plumbing(name) || !is_wanted(name); });
  result.escaped_imports = std::move(escaped);
}

void describe_import_probes(Result& result) {
  for (abi::Probe& probe : result.plan.probes) {
    const Outcome& outcome = result.functions[probe.function];
    probe.only_marks = outcome.state != Outcome::State::kTraced;
    probe.returns_twice = returns_twice(outcome.name);
  }
}

}  // namespace sonde::patch
