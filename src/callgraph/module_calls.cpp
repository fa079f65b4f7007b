// Looks again at the instructions that the listener kept, when the whole module is known.
#include "callgraph/module_calls.h"

#include <algorithm>
#include <future>
#include <map>
#include <set>

#include "binary/aliases.h"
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

bool takes_syscall_number(std::string_view name) {
  return name == "syscall" || name == "__syscall_cp";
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
        starts_body_(map_.bounds()) {}

  ModuleCalls run() {
    const bool large = map_.bounds().size() > kMuchCode && !cpu_.conventions().needs_survey;
    const std::launch how = large ? std::launch::async : std::launch::deferred;
    if (large) {
      spare_cpu_ = code::make_cpu(module_.machine(), module_.word_size());
      heard_.scan_in_halves(*spare_cpu_);
    }
    // None of this needs the code.
    auto ahead = std::async(how, [this] { return read_ahead(); });
    heard_.scan();
    map_.finish();
    const std::vector<uint32_t> owners = code::find_owners(map_);
    Ahead read = ahead.get();
    list_functions(read, owners);
    add_branches(how);
    add_syscalls();
    add_pointers(read);
    add_ifuncs();
    for (const binary::DynamicSymbol& symbol : image_.linkage.symbols) {
      const bool is_code = !symbol.is_data && symbol.address != LinkAddress();
      found_.defines.push_back(is_code ? function_at(symbol.address) : kNone);
    }
    return std::move(found_);
  }

 private:
  static constexpr uint64_t kBucket = 256;
  static constexpr uint64_t kMuchCode = 4 << 20;  // Enough to be worth a second thread.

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

  uint32_t add_function(std::string name, LinkAddress entry, const binary::Function* listed) {
    const auto index = static_cast<uint32_t>(found_.functions.size());
    if (takes_syscall_number(name)) syscall_takers_.push_back({Callee::Kind::kFunction, index});
    found_.functions.push_back({std::move(name), entry, listed});
    return index;
  }

  void list_functions(Ahead& read, const std::vector<uint32_t>& owners) {
    for (uint32_t i = 0; i < image_.linkage.symbols.size(); ++i) {
      if (takes_syscall_number(image_.linkage.symbols[i].name))
        syscall_takers_.push_back({Callee::Kind::kSymbol, i});
    }
    found_.functions.reserve(owners.size());
    std::vector<uint32_t> numbers(owners.size(), kNone);
    for (uint32_t i = 0; i < owners.size(); ++i) {
      const binary::Function& function = list_.functions[i];
      if (owners[i] != i) continue;
      if (is_retpoline(map_, function)) {
        retpolines_.insert(function.range.begin);
      } else {
        numbers[i] = add_function(std::move(read.names[i]), function.range.begin, &function);
      }
    }
    for (const binary::Body& body : list_.bodies) {
      function_of_body_.push_back(body.owner == binary::kNoOwner ? kNone
                                                                 : numbers[owners[body.owner]]);
      starts_body_.add(body.range.begin);
      const auto index = static_cast<uint32_t>(function_of_body_.size() - 1);
      first_body_.resize((body.range.end - map_.bounds().begin + kBucket - 1) / kBucket, index);
    }
    for (const LinkAddress text = map_.bounds().begin; const Branch branch : heard_.branches) {
      const bool jumps = branch.flow == Flow::kJump || branch.flow == Flow::kBranch;
      if (branch.flow == Flow::kCall ||
          (jumps && !may_hold_many(list_, body_at(text + branch.from)))) {
        add_stray(text + branch.to);
      }
    }
    // Elsewhere, an address of code is as likely an entry of a jump table.
    if (module_.position_independent()) {
      each_pointed_at([&](Target target) { add_stray(target.address); });
      for (const Target target : read.pointers) add_stray(target.address);
    }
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

  void add_stray(LinkAddress address) {
    if (starts_body_.has(address)) return;
    if (may_hold_many(list_, body_at(address)) && map_.starts().has(address)) {
      strays_.insert(address);
    }
  }

  void each_pointed_at(const auto& use) const {
    const LinkRange all = map_.bounds();
    for (LinkAddress at = all.begin; (at = heard_.pointed_at.first_in({at, all.end})) != all.end;) {
      use(Target{at});
      at = at + 1;
    }
  }

  // FunctionList::body_at() without the search, which is felt at half a million calls.
  [[nodiscard]] const binary::Body* body_at(LinkAddress address) const {
    const uint64_t bucket = (address - map_.bounds().begin) / kBucket;
    if (bucket >= first_body_.size()) return nullptr;
    for (size_t i = first_body_[bucket]; i < list_.bodies.size(); ++i) {
      const binary::Body& body = list_.bodies[i];
      if (address < body.range.end) return address >= body.range.begin ? &body : nullptr;
    }
    return nullptr;
  }

  [[nodiscard]] std::optional<uint32_t> listed_at(LinkAddress address) const {
    const binary::Body* body = body_at(address);
    if (body != nullptr && (body->stubs || body->owner != binary::kNoOwner) &&
        (!may_hold_many(list_, body) ||
         strays_.upper_bound(body->range.begin) == strays_.upper_bound(address))) {
      return function_of_body_[body - list_.bodies.data()];
    }
    return std::nullopt;
  }

  // Code that nothing marks is cut where it is called. kNone for stubs and for what is no code.
  uint32_t function_at(LinkAddress address) {
    if (const std::optional<uint32_t> listed = listed_at(address)) return *listed;
    const LinkRange room = map_.scan_around(address);
    if (!room.contains(address)) return kNone;
    LinkAddress entry = std::min(address, map_.starts().first_in(room));
    if (auto after = strays_.upper_bound(address); after != strays_.begin()) {
      entry = std::max(entry, *--after);
    }
    const auto [known, is_new] = unlisted_.try_emplace(entry);
    if (is_new) {
      known->second =
          add_function(symbols::name_by_address(image_.identity.path, entry), entry, nullptr);
    }
    return known->second;
  }

  // Each linker has its own stubs, but in all of them the first word that is read is the slot.
  std::optional<Target> through_stub(LinkAddress address) const {
    code::Cpu& cpu = spare_cpu_ ? *spare_cpu_ : cpu_;
    for (int steps = 0; steps < 6; ++steps) {
      const Instruction in = map_.with_operand(cpu.decode(module_.bytes_at(address), address));
      if ((in.flow == Flow::kIndirectJump && in.operand == Operand::kAddress) ||
          (in.flow == Flow::kJump && !module_.sections().empty())) {
        return Target{in.target};  // A veneer.
      }
      // ARM's veneers change state, or compute an address, before they jump.
      const bool is_veneer = map_.survey() != nullptr && !module_.sections().empty();
      if (is_veneer && in.flow == Flow::kJump) return Target{in.target};
      if (in.refers_to_data() && !(is_veneer && in.operand == Operand::kAddress)) {
        const bool fetches = in.flow == Flow::kIndirectJump || !module_.sections().empty();
        return fetches ? words_.in_slot(in.target) : std::nullopt;
      }
      if (in.flow != Flow::kLandingMark && in.flow != Flow::kPlain) break;
      address = in.end();
    }
    return std::nullopt;
  }

  [[nodiscard]] bool may_be_stub(LinkAddress address) const {
    const binary::Body* body = body_at(address);
    if (body == nullptr && map_.survey() != nullptr) return true;  // gold names no veneer.
    if (!module_.sections().empty()) return body != nullptr && body->stubs;
    return body == nullptr || body->owner == binary::kNoOwner ||
           list_.functions[body->owner].name.empty();
  }

  std::optional<Callee> callee_for(Target target) {
    // A veneer may lead to a stub.
    for (int hops = 0; hops < 2 && target.symbol == 0 && may_be_stub(target.address); ++hops) {
      const auto [stub, is_new] = stubs_.try_emplace(target.address.value);
      if (is_new) stub->second = through_stub(target.address).value_or(target);
      target = stub->second;
    }
    if (target.symbol != 0) {
      if (image_.linkage.symbols[target.symbol].is_data) return std::nullopt;
      return Callee{Callee::Kind::kSymbol, target.symbol};
    }
    const uint32_t function = function_at(target.address);
    if (function == kNone) return std::nullopt;
    return Callee{Callee::Kind::kFunction, function};
  }

  // Only a function's first byte counts, since any number may look like an address.
  std::optional<Callee> pointee(Target target) {
    if (target.symbol == 0 && !strays_.contains(target.address)) {
      const binary::Body* body = body_at(target.address);
      if (body == nullptr || !map_.starts().has(target.address)) return std::nullopt;
      if (body->stubs) {
        const std::optional<Target> slot = through_stub(target.address);
        return slot ? callee_for(*slot) : std::nullopt;
      }
      const uint32_t function = function_of_body_[body - list_.bodies.data()];
      if (function == kNone || found_.functions[function].entry != target.address) {
        return std::nullopt;
      }
    }
    return callee_for(target);
  }

  // One for each indirect branch. While this runs, the map's decoder is its alone.
  [[nodiscard]] std::vector<Indirect> examine_indirects() const {
    std::vector<Indirect> found;
    for (const Branch branch : heard_.branches) {
      const Instruction in = expand(branch);
      if (!in.is_indirect()) continue;
      const uint32_t caller = listed_at(in.address).value_or(kNone);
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
      if (const std::optional<Callee> callee = pointee(how.target)) return callee;
    }
    // C makes the same instructions of `object->methods->run()`.
    const bool is_c = listed != nullptr && !listed->name.empty() &&
                      !listed->name.starts_with("_Z") && listed->name != "main";
    if (how.kind == Indirect::Kind::kSlot && !is_c) return Callee{Callee::Kind::kSlot, how.slot};
    return Callee();
  }

  std::optional<Callee> direct_callee(const Instruction& in, uint32_t caller) {
    if (retpolines_.contains(in.target)) {
      if (list_.function_at(in.target)->name.ends_with("return_thunk")) return std::nullopt;
      return Callee();
    }
    const std::optional<Callee> callee = callee_for({in.target});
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
      const uint32_t caller = function_at(in.address);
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

  void add_syscalls() {
    for (size_t i = 0, end = syscall_takers_.empty() ? 0 : found_.calls.size(); i < end; ++i) {
      Call call = found_.calls[i];
      if (std::ranges::find(syscall_takers_, call.callee) == syscall_takers_.end()) continue;
      if (const auto number = constant_in(map_, call.address, cpu_.conventions().first_argument)) {
        call.callee = {Callee::Kind::kSyscall, *number};
        found_.calls.push_back(call);
      }
    }
    for (const LinkAddress candidate : find_syscall_candidates(map_)) {
      const std::optional<code::SyscallSite> site = examine_syscall(map_, candidate);
      if (!site || (site->doubtful && body_at(candidate) == nullptr)) continue;
      const uint32_t caller = function_at(candidate);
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
      if (const std::optional<Callee> callee = pointee(target)) {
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
        const std::optional<Callee> callee = pointee(target);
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
      const uint32_t function =
          symbol.kind == binary::Symbol::Kind::kIfunc ? function_at(symbol.address) : kNone;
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
      const binary::Body* body = body_at(resolver);
      if (body == nullptr || function_at(resolver) == kNone) continue;
      ModuleCalls::Ifunc ifunc{function_at(resolver)};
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
        if (const std::optional<Callee> callee = target ? pointee(*target) : std::nullopt) {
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

  std::vector<Target> loaded_;    // From slots, into registers.
  std::vector<bool> loads_slot_;  // For each listed function.
  code::AddressSet starts_body_;
  std::vector<uint32_t> function_of_body_;
  std::vector<uint32_t> first_body_;  // That ends in or after each bucket of the text.
  std::vector<Callee> syscall_takers_;
  std::set<LinkAddress> retpolines_;
  std::set<LinkAddress> strays_;  // Where functions start that nothing marks.
  std::map<LinkAddress, uint32_t> unlisted_;
  std::unordered_map<uint64_t, Target> stubs_;
  ModuleCalls found_;
};

}  // namespace

ModuleCalls find_calls(Image& image, code::Cpu& cpu) {
  image.functions = binary::find_functions(image.module, image.debug->extra_symbols());
  if (cpu.conventions().needs_survey) code::add_surveyed_functions(image.module, image.functions);
  return Finder(image, cpu).run();
}

}  // namespace sonde::callgraph
