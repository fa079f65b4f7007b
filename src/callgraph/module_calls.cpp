// Looks again at the instructions that the listener kept, when the whole module is known.
#include "callgraph/module_calls.h"

#include <algorithm>
#include <future>

#include "binary/aliases.h"
#include "callgraph/callees.h"
#include "callgraph/indirect.h"
#include "callgraph/listener.h"
#include "code/parts.h"
#include "code/syscall_sites.h"
#include "code/value_flow.h"
#include "symbols/names.h"

namespace sonde::callgraph {
namespace {

using code::Flow;
using code::Instruction;
using code::Operand;

template <typename T>
void sort_unique(std::vector<T>& items) {
  std::ranges::sort(items);
  items.erase(std::unique(items.begin(), items.end()), items.end());
}

class Finder {
 public:
  Finder(const Image& image, code::Cpu& cpu)
      : image_(image),
        module_(image.module),
        list_(image.functions),
        cpu_(cpu),
        map_(module_, list_, cpu_),
        words_(image),
        heard_(map_, words_),
        spare_cpu_(make_spare_cpu()),
        callees_(image, map_, words_, spare_cpu_ ? *spare_cpu_ : cpu_, found_.functions) {}

  ModuleCalls run() {
    const std::launch how = spare_cpu_ ? std::launch::async : std::launch::deferred;
    if (spare_cpu_) heard_.scan_in_halves(*spare_cpu_);
    // None of this needs the code.
    auto ahead = std::async(how, [this] { return read_ahead(); });
    heard_.scan();
    map_.finish();
    const std::vector<uint32_t> owners = code::find_owners(map_);
    Ahead read = ahead.get();
    callees_.list(std::move(read.names), owners);
    find_strays(read);
    find_loads();
    add_branches(how);
    add_syscalls();
    add_pointers(read);
    add_ifuncs();
    for (const binary::DynamicSymbol& symbol : image_.linkage.symbols) {
      const bool is_code = !symbol.is_data && symbol.address != LinkAddress();
      found_.defines.push_back(is_code ? callees_.function_at(symbol.address) : kNone);
    }
    return std::move(found_);
  }

 private:
  [[nodiscard]] std::unique_ptr<code::Cpu> make_spare_cpu() const {
    constexpr uint64_t kMuchCode = 4 << 20;  // Enough to be worth a second thread.
    if (map_.bounds().size() <= kMuchCode || cpu_.conventions().needs_survey) return nullptr;
    return code::make_cpu(module_.machine(), module_.word_size());
  }

  // An indirect one is without its operand.
  [[nodiscard]] Instruction expand(Branch branch) const {
    const LinkAddress text = map_.bounds().begin;
    return {.address = text + branch.from,
            .target = text + branch.to,
            .size = branch.size,
            .flow = branch.flow};
  }

  struct Ahead {
    std::vector<std::string> names;  // For each listed function.
    std::vector<Target> pointers;
    std::vector<LinkRange> vtables;
  };

  [[nodiscard]] Ahead read_ahead() const {
    Ahead read{.vtables = words_.find_vtables()};
    read.names.reserve(list_.functions.size());
    for (const binary::Function& function : list_.functions) {
      read.names.push_back(function.name.empty() ? symbols::name_by_address(image_.identity.path,
                                                                            function.range.begin)
                                                 : symbols::readable_name(function.name));
    }
    words_.each_pointer([&](Target target) {
      if (target.symbol != 0 || map_.bounds().contains(target.address))
        read.pointers.push_back(target);
    });
    // Most of a jump table is one case.
    read.pointers.erase(std::unique(read.pointers.begin(), read.pointers.end()),
                        read.pointers.end());
    return read;
  }

  void find_strays(const Ahead& read) {
    for (const LinkAddress text = map_.bounds().begin; const Branch branch : heard_.branches) {
      const bool jumps = branch.flow == Flow::kJump || branch.flow == Flow::kBranch;
      if (branch.flow == Flow::kCall ||
          (jumps && !may_hold_many(list_, callees_.body_at(text + branch.from)))) {
        callees_.add_stray(text + branch.to);
      }
    }
    // Elsewhere, an address of code is as likely an entry of a jump table.
    if (module_.position_independent()) {
      each_pointed_at([&](Target target) { callees_.add_stray(target.address); });
      for (const Target target : read.pointers) callees_.add_stray(target.address);
    }
  }

  void find_loads() {
    for (const Instruction& load : heard_.loads) {
      if (const std::optional<Target> target = words_.in_slot(load.target)) {
        heard_.loads_slot.add(load.address);
        loaded_.push_back(*target);
      }
    }
    for (const ModuleCalls::Function& function : found_.functions) {
      loads_slot_.push_back(heard_.loads_slot.any_in(function.listed->range));
    }
  }

  void each_pointed_at(const auto& use) const {
    const LinkRange all = map_.bounds();
    for (LinkAddress at = all.begin; (at = heard_.pointed_at.first_in({at, all.end})) != all.end;) {
      use(Target{at});
      at = at + 1;
    }
  }

  // One for each indirect branch. While this runs, the map's decoder is its alone.
  [[nodiscard]] std::vector<Indirect> examine_indirects() const {
    std::vector<Indirect> found;
    for (const Branch branch : heard_.branches) {
      const Instruction in = expand(branch);
      if (!in.is_indirect()) continue;
      const uint32_t caller = callees_.listed_at(in.address).value_or(kNone);
      found.push_back(examine_indirect(
          map_, words_, map_.with_operand(cpu_.decode(module_.bytes_at(in.address), in.address)),
          caller != kNone && loads_slot_[caller]));
    }
    return found;
  }

  std::optional<Callee> indirect_callee(const Indirect& how, uint32_t caller) {
    const binary::Function* listed = found_.functions[caller].listed;
    if (how.kind == Indirect::Kind::kJumpTable) return std::nullopt;
    if (how.kind == Indirect::Kind::kKnown) {
      // The loader fills a few slots that have no relocation.
      if (const std::optional<Callee> callee = callees_.pointee(how.target)) return callee;
    }
    // C makes the same instructions of `object->methods->run()`.
    const bool is_c = listed != nullptr && !listed->name.empty() &&
                      !listed->name.starts_with("_Z") && listed->name != "main";
    if (how.kind == Indirect::Kind::kSlot && !is_c) return Callee{Callee::Kind::kSlot, how.slot};
    return Callee();
  }

  std::optional<Callee> direct_callee(const Instruction& in, uint32_t caller) {
    if (callees_.is_retpoline(in.target)) {
      if (list_.function_at(in.target)->name.ends_with("return_thunk")) return std::nullopt;
      return Callee();
    }
    const std::optional<Callee> callee = callees_.callee_for({in.target});
    // A loop to its first byte is no call, and nor is one that only wants its own address.
    if (callee == Callee{Callee::Kind::kFunction, caller} &&
        (in.is_jump() || in.target != found_.functions[caller].entry)) {
      return std::nullopt;
    }
    return callee;
  }

  void add_branches(std::launch how) {
    auto examined = std::async(how, [this] { return examine_indirects(); });
    std::vector<Call>& calls = found_.calls;
    calls.reserve(heard_.branches.size());
    std::vector<size_t> indirect;
    for (const Branch branch : heard_.branches) {
      const Instruction in = expand(branch);
      const uint32_t caller = callees_.function_at(in.address);
      std::optional<Callee> callee;
      if (in.is_indirect()) {
        indirect.push_back(calls.size());
        callee = Callee();
      } else if (caller != kNone) {
        callee = direct_callee(in, caller);
      }
      if (callee) calls.push_back({in.address, caller, *callee, in.size, !in.is_call()});
    }
    for (size_t i = 0; const Indirect& each : examined.get()) {
      Call& call = calls[indirect[i++]];
      if (call.caller == kNone) continue;
      const std::optional<Callee> callee = indirect_callee(each, call.caller);
      call.callee = callee.value_or(Callee());
      if (!callee) call.caller = kNone;
    }
    std::erase_if(calls, [](const Call& call) { return call.caller == kNone; });
  }

  // The functions and imports that get a system call's number as their first argument.
  [[nodiscard]] std::vector<Callee> find_syscall_takers() const {
    std::vector<Callee> takers;
    const auto look_among = [&](Callee::Kind kind, const auto& all) {
      for (uint32_t i = 0; i < all.size(); ++i) {
        if (all[i].name == "syscall" || all[i].name == "__syscall_cp") takers.push_back({kind, i});
      }
    };
    look_among(Callee::Kind::kSymbol, image_.linkage.symbols);
    look_among(Callee::Kind::kFunction, found_.functions);
    return takers;
  }

  void add_syscalls() {
    const std::vector<Callee> takers = find_syscall_takers();
    for (size_t i = 0, end = takers.empty() ? 0 : found_.calls.size(); i < end; ++i) {
      Call call = found_.calls[i];
      if (std::ranges::find(takers, call.callee) == takers.end()) continue;
      if (const auto number = constant_in(map_, call.address, cpu_.conventions().first_argument)) {
        call.callee = {Callee::Kind::kSyscall, *number};
        found_.calls.push_back(call);
      }
    }
    for (const LinkAddress candidate : find_syscall_candidates(map_)) {
      const std::optional<code::SyscallSite> site = examine_syscall(map_, candidate);
      if (!site || (site->doubtful && callees_.body_at(candidate) == nullptr)) continue;
      const uint32_t caller = callees_.function_at(candidate);
      if (caller == kNone) continue;
      if (site->number) {
        found_.calls.push_back({candidate, caller, {Callee::Kind::kSyscall, *site->number}});
      } else if (!add_syscalls_of_helper(*site, caller)) {
        found_.functions[caller].hides_syscall = true;
      }
    }
  }

  // In Thumb code, glibc leaves the instruction to one helper, which gets the number in ip. False
  // unless it is such a one, and every call of it shows the number.
  bool add_syscalls_of_helper(const code::SyscallSite& site, uint32_t helper) {
    const code::Conventions& abi = cpu_.conventions();
    const std::optional<Instruction> move = map_.falling_into(site.address);
    const std::optional<Instruction> push = move ? map_.falling_into(move->address) : std::nullopt;
    if (!push || push->address != found_.functions[helper].entry) return false;
    const code::Effects effects = map_.effects(*move);
    if (effects.destination != abi.syscall_number || effects.source == code::kNoRegister ||
        code::has(abi.arguments | map_.effects(*push).writes, effects.source)) {
      return false;
    }
    bool all_shown = true;
    for (size_t i = 0, end = found_.calls.size(); i < end; ++i) {
      Call call = found_.calls[i];
      if (call.callee != Callee{Callee::Kind::kFunction, helper}) continue;
      const std::optional<uint32_t> number = constant_in(map_, call.address, effects.source);
      all_shown = all_shown && number;
      call.callee = {Callee::Kind::kSyscall, number.value_or(0)};
      if (number) found_.calls.push_back(call);
    }
    return all_shown;
  }

  void add_pointers(const Ahead& read) {
    const auto take = [&](Target target) {
      if (const std::optional<Callee> callee = callees_.pointee(target)) {
        found_.address_taken.push_back(*callee);
      }
    };
    each_pointed_at(take);
    std::ranges::for_each(loaded_, take);
    std::ranges::for_each(read.pointers, take);
    sort_unique(found_.address_taken);

    constexpr size_t kMostBlanks = 2;  // gcc leaves out the destructors of an abstract class.
    for (const LinkRange table : read.vtables) {
      size_t blanks = 0;
      for (size_t slot = 0; blanks <= kMostBlanks; ++slot) {
        const LinkAddress place = table.begin + slot * module_.word_size();
        const Target target = words_.at(place);
        const std::optional<Callee> callee = callees_.pointee(target);
        if (place >= table.end || (!callee && target != Target())) break;
        blanks = callee ? 0 : blanks + 1;
        if (!callee) continue;
        if (slot >= found_.vtable_slots.size()) found_.vtable_slots.resize(slot + 1);
        found_.vtable_slots[slot].push_back(*callee);
      }
    }
  }

  // A resolver returns one of the functions whose addresses it takes.
  void add_ifuncs() {
    std::vector<LinkAddress> resolvers;
    for (const binary::Symbol* best = nullptr; const binary::Symbol& symbol : list_.symbols) {
      const uint32_t function = symbol.kind == binary::Symbol::Kind::kIfunc
                                    ? callees_.function_at(symbol.address)
                                    : kNone;
      if (function == kNone) continue;
      const bool is_alias = best != nullptr && best->address == symbol.address;
      if (is_alias && alias_rank(*best) <= alias_rank(symbol)) continue;
      best = &symbol;
      // Callers know it by the ifunc's name, and not by the resolver's.
      found_.functions[function].name = symbols::readable_name(symbol.name);
      resolvers.push_back(symbol.address);
    }
    for (const binary::Fixup& fixup : image_.linkage.fixups) {
      if (fixup.is_slot && fixup.symbol == 0) resolvers.push_back(fixup.target);
    }
    sort_unique(resolvers);
    for (const LinkAddress resolver : resolvers) {
      const binary::Body* body = callees_.body_at(resolver);
      if (body == nullptr || callees_.function_at(resolver) == kNone) continue;
      ModuleCalls::Ifunc ifunc{callees_.function_at(resolver)};
      std::vector<Instruction> code;
      cpu_.decode_all(module_.bytes_in(body->range), body->range.begin, code);
      for (Instruction& in : code) in = map_.with_operand(in);
      for (const Instruction& in : code) {
        std::optional<Target> target;
        if (in.operand == Operand::kAddress) {
          target = Target{in.target};
        } else if (in.operand == Operand::kLoad) {
          target = words_.in_slot(in.target);
        } else if (!module_.position_independent()) {
          target = Target{cpu_.absolute_operand(module_.bytes_in(in.range()))};
        }
        if (const std::optional<Callee> callee =
                target ? callees_.pointee(*target) : std::nullopt) {
          ifunc.choices.push_back(*callee);
        }
      }
      found_.ifuncs.push_back(std::move(ifunc));
    }
  }

  const Image& image_;
  const binary::Module& module_;
  const binary::FunctionList& list_;
  code::Cpu& cpu_;
  code::CodeMap map_;
  Words words_;
  Listener heard_;
  std::unique_ptr<code::Cpu> spare_cpu_;  // Only where two threads decode.
  ModuleCalls found_;
  Callees callees_;

  std::vector<Target> loaded_;    // From slots, into registers.
  std::vector<bool> loads_slot_;  // For each listed function.
};

}  // namespace

ModuleCalls find_calls(Image& image, code::Cpu& cpu) {
  image.functions = binary::find_functions(image.module, image.debug->extra_symbols());
  if (cpu.conventions().needs_survey) code::add_surveyed_functions(image.module, image.functions);
  return Finder(image, cpu).run();
}

}  // namespace sonde::callgraph
