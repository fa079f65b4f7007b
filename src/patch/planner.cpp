#include "patch/planner.h"

#include <elf.h>

#include <algorithm>
#include <iterator>

#include "base/error.h"
#include "patch/backend.h"
#include "patch/detaching.h"
#include "patch/imports.h"
#include "patch/placement.h"
#include "patch/pointers.h"
#include "patch/roles.h"
#include "patch/runtimes.h"
#include "patch/syscalls.h"

namespace sonde::patch {
namespace {

using binary::kNoOwner;
using State = Outcome::State;

constexpr std::string_view kGo = "it is written in Go, whose runtime inspects and moves stacks";
constexpr std::string_view kOtherCpu = "it is built for a CPU that sonde does not support";
constexpr std::string_view kTextRelocations = "the loader rewrites its code (text relocations)";
constexpr std::string_view kFixed = "the C library recognises this code by its bytes or address";
constexpr std::string_view kNoRoom = "there is no room for a jump at its entry";

Outcome outcome_of(const binary::Function& function, const Options& options) {
  return {.name = function.name,
          .file = function.file,
          .address = function.range.begin,
          .size = function.range.size(),
          .state = options.trace_function(function) ? State::kTraced : State::kExcluded};
}

void skip(Outcome& outcome, std::string_view reason) {
  if (outcome.state != State::kTraced) return;
  outcome.state = State::kSkipped;
  outcome.reason = reason;
}

std::optional<abi::Entrance> wrapper_for(const Backend& backend, std::string_view name) {
  if (name == backend.table_finder) return abi::Entrance::kFindObject;
  if (name == "dl_iterate_phdr") return abi::Entrance::kIteratePhdr;
  if (name == "_Unwind_Backtrace") return abi::Entrance::kUnwindBacktrace;
  return std::nullopt;
}

bool has_sanitizer(const code::CodeMap& map) {
  const auto starts_one = [](const auto& symbol) {
    return symbol.name.starts_with("__") && symbol.name.ends_with("san_init");
  };
  return std::ranges::any_of(map.imports(), starts_one) ||
         std::ranges::any_of(map.functions().symbols, starts_one);
}

void set_reach(const Backend& backend, abi::Plan& plan) {
  plan.reach = backend.reach;
  plan.reached = {UINT64_MAX, 0};
  for (const abi::Segment& segment : plan.segments) {
    if (!segment.executable && !backend.reaches_data) continue;
    plan.reached = {std::min(plan.reached.begin, segment.span.begin),
                    std::max(plan.reached.end, segment.span.end)};
  }
}

class Planner {
 public:
  Planner(const binary::Module& module, const binary::FunctionList& list, const Options& options,
          code::Cpu& cpu, Result& result)
      : module_(module), list_(list), options_(options), map_(module, list, cpu), result_(result) {}

  void run(const Backend& backend) {
    write_probes(backend);
    if (options_.trace_function) add_extents_and_exports();
  }

 private:
  void write_probes(const Backend& backend) {
    if (options_.trace_function || options_.trace_import) map_.scan_all();
    find_wrappers(backend);
    std::vector<Pointee> pointees;
    if (options_.is_pointed_to) pointees = find_pointees(map_, backend, options_);
    const std::vector<code::SyscallSite> sites = find_syscalls(map_, options_);
    if (options_.trace_function) roles_ = find_roles(map_);

    Layout layout(map_, backend.forms,
                  [this](const code::Instruction& jump) { return is_loop(jump); });
    const std::vector<RuntimeCode> runtimes = find_runtime_code(module_, list_);
    for (const RuntimeCode& runtime : runtimes) layout.freeze(runtime.range);
    choose_syscalls(layout, sites, options_, probes_, result_);
    if (options_.trace_function) list_functions(layout, runtimes);
    if (options_.trace_import || options_.trace_function)
      choose_imports(layout, backend, options_, probes_, result_);
    if (options_.trace_function) spare_unprobed_readers();

    std::vector<LinkAddress> entries = choose_entries();
    std::ranges::copy(choose_pointees(map_, pointees, probes_, result_),
                      std::back_inserter(entries));
    std::ranges::sort(entries);
    place_entries(layout, entries);
    place_syscalls(layout, probes_, result_);
    settle(layout);

    abi::Plan& plan = result_.plan;
    set_reach(backend, plan);
    plan.is_detachable = probes_.self_contained = options_.is_detachable;
    backend.write(layout, probes_, plan);
    plan.hooks = find_hooks(layout, probes_, plan);
    if (plan.is_detachable && (options_.trace_function || options_.trace_import))
      result_.calls = list_calls(map_, probes_);
    plan.redirectable = redirectable_code(module_, list_, runtimes, sites);
    describe_import_probes(result_);
    plan.has_sanitizer = has_sanitizer(map_);
    plan.traces_calls_out = static_cast<bool>(options_.trace_import);
    if (!plan.probes.empty()) plan.call_sites = static_cast<uint32_t>(map_.call_count());
  }

  [[nodiscard]] uint32_t owner_at(LinkAddress address) const {
    const uint32_t index = list_.owner_at(address);
    return index == kNoOwner || roles_.empty() ? index : roles_[index].owner;
  }

  [[nodiscard]] bool is_loop(const code::Instruction& jump) const {
    return std::ranges::binary_search(probes_.entries, jump.target, {}, &EntryProbe::point) &&
           owner_at(jump.address) == owner_at(jump.target);
  }

  void find_wrappers(const Backend& backend) {
    for (const binary::Symbol& symbol : list_.symbols) {
      if (symbol.kind != binary::Symbol::Kind::kFunction) continue;
      if (symbol.name == backend.frame_reader) probes_.unwind_get_ip = symbol.address;
      if (const std::optional<abi::Entrance> wrapper = wrapper_for(backend, symbol.name)) {
        wrappers_.push_back({.point = symbol.address, .wrapper = wrapper});
        scan_surroundings(map_, symbol.address);
      }
    }
    if (!backend.frame_reader || probes_.unwind_get_ip.value != 0) return;
    std::erase_if(wrappers_, [](const EntryProbe& probe) {
      return probe.wrapper == abi::Entrance::kUnwindBacktrace;
    });
  }

  void list_functions(Layout& layout, const std::vector<RuntimeCode>& runtimes) {
    outcome_of_.assign(roles_.size(), abi::kNoFunction);
    result_.functions.reserve(roles_.size() + map_.imports().size());
    auto runtime = runtimes.begin();
    for (uint32_t i = 0; i < roles_.size(); ++i) {
      const binary::Function& function = list_.functions[i];
      const LinkAddress entry = function.range.begin;
      if (roles_[i].owner != i) continue;
      outcome_of_[i] = static_cast<uint32_t>(result_.functions.size());
      Outcome& outcome = result_.functions.emplace_back(outcome_of(function, options_));
      while (runtime != runtimes.end() && runtime->range.end <= entry) ++runtime;
      if (runtime != runtimes.end() && runtime->range.contains(entry)) {
        skip(outcome, runtime->reason);
      }
      if (layout.frozen().has(probe_point(map_, entry))) skip(outcome, kFixed);
      if (!roles_[i].barred.empty()) skip(outcome, roles_[i].barred);
      if (roles_[i].frozen) layout.freeze(function.range);
    }
  }

  void spare_unprobed_readers() {
    for (uint32_t i = 0; i < roles_.size(); ++i) {
      if (!roles_[i].untimed.empty() && !is_traced(i)) {
        spare_tail_callers(map_, list_.functions[i].range.begin, roles_);
      }
    }
    for (const code::Instruction& use : map_.slot_uses()) {
      if (use.flow != code::Flow::kIndirectJump) continue;
      const std::string_view name = map_.import_at(use.target)->name;
      if (!untimed_by_name(name).empty() &&
          !(options_.trace_import && options_.trace_import(name))) {
        spare_tail_callers(map_, use.address, roles_);
      }
    }
  }

  [[nodiscard]] bool is_traced(uint32_t function) const {
    return function < outcome_of_.size() && outcome_of_[function] != abi::kNoFunction &&
           result_.functions[outcome_of_[function]].state == State::kTraced;
  }

  std::vector<LinkAddress> choose_entries() {
    std::vector<LinkAddress> entries;
    probes_.entries.reserve(outcome_of_.size());
    auto wrapper = wrappers_.begin();
    for (uint32_t i = 0; i < list_.functions.size(); ++i) {
      const LinkAddress entry = list_.functions[i].range.begin;
      EntryProbe probe;
      for (; wrapper != wrappers_.end() && wrapper->point <= entry; ++wrapper) {
        if (wrapper->point == entry) probe.wrapper = wrapper->wrapper;
      }
      if (is_traced(i)) {
        probe.function = outcome_of_[i];
        result_.functions[probe.function].reason = roles_[i].untimed;
        if (!roles_[i].untimed.empty()) probe.rule = abi::ReturnRule::kKeep;
      } else if (!probe.wrapper) {
        continue;
      }
      probe.point = probe_point(map_, entry);
      // A landing mark with nothing after it falls into the next function.
      if (!list_.functions[i].range.contains(probe.point)) {
        if (is_traced(i)) skip(result_.functions[probe.function], kNoRoom);
        continue;
      }

      probes_.entries.push_back(probe);
      entries.push_back(entry);
    }
    return entries;
  }

  void settle(const Layout& layout) {
    for (const EntryProbe& probe : probes_.entries) {
      if (layout.moved().has(probe.point)) {
        result_.plan.guides_unwinder |= probe.wrapper == abi::Entrance::kIteratePhdr ||
                                        probe.wrapper == abi::Entrance::kFindObject;
      } else if (probe.from_traced_code_only) {
        result_.unseen_pointers.push_back(result_.functions[probe.function].name);
      } else if (probe.function != abi::kNoFunction) {
        skip(result_.functions[probe.function], kNoRoom);
      }
    }
  }

  void add_extents_and_exports() {
    abi::Plan& plan = result_.plan;
    for (const binary::Body& body : list_.bodies) {
      if (body.owner == kNoOwner) continue;
      const uint32_t outcome = outcome_of_[roles_[body.owner].owner];
      const State state = result_.functions[outcome].state;
      if (state == State::kSkipped) continue;
      plan.extents.push_back({{body.range.begin.value, body.range.end.value},
                              state == State::kTraced ? outcome : abi::kNoFunction});
    }
    if (plan.extents.empty()) return;
    for (const binary::Symbol& symbol : list_.symbols) {
      if (!symbol.exported) continue;
      const uint32_t index = list_.owner_at(symbol.address);
      if (symbol.kind == binary::Symbol::Kind::kIfunc) {
        plan.exports.push_back({hash_of_name(symbol.name), abi::kNoFunction});
      } else if (is_traced(index) && list_.functions[index].range.begin == symbol.address) {
        plan.exports.push_back({hash_of_name(symbol.name), outcome_of_[index]});
      }
    }
    std::ranges::sort(plan.exports, {}, &abi::Export::name);
  }

  const binary::Module& module_;
  const binary::FunctionList& list_;
  const Options& options_;
  code::CodeMap map_;
  Result& result_;
  Probes probes_;
  std::vector<EntryProbe> wrappers_;  // By their functions' entries.
  std::vector<Role> roles_;           // Empty unless functions are traced.
  std::vector<uint32_t> outcome_of_;  // For each function, its index in the result.
};

// Whether it may look for unwind tables. The names rule out most modules without a pass over their
// text.
bool may_unwind(const binary::Module& module, const code::Cpu& cpu) {
  constexpr std::string_view kFinder = "_dl_find_object";
  if (section_holds(module, ".dynstr", kFinder) &&
      std::ranges::count(module.relocations().imports, kFinder, &binary::ImportSlot::name) != 0) {
    return true;
  }
  const bool is_static = module.is_program() && module.interpreter().empty();
  if (!is_static && module.section(".dynstr") != nullptr &&
      !section_holds(module, ".dynstr", "dl_iterate_phdr")) {
    return false;
  }
  return std::ranges::any_of(module.text(), [&](LinkRange text) {
    return cpu.may_hold(module.bytes_in(text), PT_GNU_EH_FRAME);
  });
}

void leave_untouched(const binary::FunctionList& list, const Options& options,
                     std::string_view reason, Result& result) {
  result.untouched = reason;
  if (!options.trace_function) return;
  for (const binary::Function& function : list.functions) {
    skip(result.functions.emplace_back(outcome_of(function, options)), reason);
  }
}

}  // namespace

Result plan(const binary::Module& module, const binary::FunctionList& functions,
            const Options& options) {
  Result result;
  abi::Plan& plan = result.plan;
  plan.machine = module.machine();
  for (const binary::Segment& segment : module.segments()) {
    if (segment.cut_off) {
      fail("{} ends before its segment at {:#x} does; it may be cut off, or a debug file",
           module.name(), segment.range.begin.value);
    }
    plan.segments.push_back({{segment.range.begin.value, segment.range.end.value},
                             segment.offset.value,
                             segment.executable});
  }

  const std::unique_ptr<code::Cpu> cpu = code::make_cpu(module.machine(), module.word_size());
  const Backend* backend = backend_for(module.machine());
  if (!cpu || backend == nullptr) {
    plan.refusal = kOtherCpu;
    leave_untouched(functions, options, kOtherCpu, result);
    return result;
  }
  if (module.text().empty()) return result;

  plan.has_unwinder = may_unwind(module, *cpu);
  if (is_go(module)) {
    if (module.is_program()) plan.refusal = kGo;
    leave_untouched(functions, options, kGo, result);
  } else if (module.has_text_relocations()) {
    leave_untouched(functions, options, kTextRelocations, result);
    plan.redirectable =
        redirectable_code(module, functions, find_runtime_code(module, functions), {});
  } else {
    Planner(module, functions, options, *cpu, result).run(*backend);
  }
  if (!result.untouched.empty() && std::ranges::any_of(module.text(), [&](LinkRange text) {
        return !cpu->find_syscall_bytes(module.bytes_in(text), text.begin).empty();
      })) {
    plan.unprobed_syscalls = result.untouched;
  }
  return result;
}

}  // namespace sonde::patch
