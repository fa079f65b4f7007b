#include "callgraph/callees.h"

#include <algorithm>

#include "callgraph/listener.h"
#include "code/parts.h"
#include "symbols/names.h"

namespace sonde::callgraph {

using code::Flow;
using code::Instruction;
using code::Operand;

Callees::Callees(const Image& image, code::CodeMap& map, const Words& words, code::Cpu& cpu,
                 std::vector<ModuleCalls::Function>& functions)
    : image_(image),
      module_(image.module),
      list_(image.functions),
      map_(map),
      words_(words),
      cpu_(cpu),
      functions_(functions),
      starts_body_(map.bounds()) {}

uint32_t Callees::add(ModuleCalls::Function function) {
  functions_.push_back(std::move(function));
  return static_cast<uint32_t>(functions_.size() - 1);
}

void Callees::list(std::vector<std::string> names, const std::vector<uint32_t>& owners) {
  functions_.reserve(owners.size());
  std::vector<uint32_t> numbers(owners.size(), kNone);
  for (uint32_t i = 0; i < owners.size(); ++i) {
    const binary::Function& function = list_.functions[i];
    if (owners[i] != i) continue;
    if (code::is_retpoline(map_, function)) {
      retpolines_.insert(function.range.begin);
    } else {
      numbers[i] = add({std::move(names[i]), function.range.begin, &function});
    }
  }
  for (const binary::Body& body : list_.bodies) {
    function_of_body_.push_back(body.owner == binary::kNoOwner ? kNone
                                                               : numbers[owners[body.owner]]);
    starts_body_.add(body.range.begin);
    const auto index = static_cast<uint32_t>(function_of_body_.size() - 1);
    first_body_.resize((body.range.end - map_.bounds().begin + kBucket - 1) / kBucket, index);
  }
}

void Callees::add_stray(LinkAddress address) {
  if (starts_body_.has(address)) return;
  if (may_hold_many(list_, body_at(address)) && map_.starts().has(address)) {
    strays_.insert(address);
  }
}

const binary::Body* Callees::body_at(LinkAddress address) const {
  const uint64_t bucket = (address - map_.bounds().begin) / kBucket;
  if (bucket >= first_body_.size()) return nullptr;
  for (size_t i = first_body_[bucket]; i < list_.bodies.size(); ++i) {
    const binary::Body& body = list_.bodies[i];
    if (address < body.range.end) return address >= body.range.begin ? &body : nullptr;
  }
  return nullptr;
}

std::optional<uint32_t> Callees::listed_at(LinkAddress address) const {
  const binary::Body* body = body_at(address);
  if (body != nullptr && (body->stubs || body->owner != binary::kNoOwner) &&
      (!may_hold_many(list_, body) ||
       strays_.upper_bound(body->range.begin) == strays_.upper_bound(address))) {
    return function_of_body_[body - list_.bodies.data()];
  }
  return std::nullopt;
}

uint32_t Callees::function_at(LinkAddress address) {
  if (const std::optional<uint32_t> listed = listed_at(address)) return *listed;
  const LinkRange room = map_.scan_around(address);
  if (!room.contains(address)) return kNone;
  LinkAddress entry = std::min(address, map_.starts().first_in(room));
  if (auto after = strays_.upper_bound(address); after != strays_.begin()) {
    entry = std::max(entry, *--after);
  }
  const auto [known, is_new] = unlisted_.try_emplace(entry);
  if (is_new) known->second = add({symbols::name_by_address(image_.identity.path, entry), entry});
  return known->second;
}

// Each linker has its own stubs, but in all of them the first word that is read is the slot.
std::optional<Target> Callees::through_stub(LinkAddress address) const {
  for (int steps = 0; steps < 6; ++steps) {
    const Instruction in = map_.with_operand(cpu_.decode(module_.bytes_at(address), address));
    if ((in.flow == Flow::kIndirectJump && in.operand == Operand::kAddress) ||
        (in.flow == Flow::kJump && !module_.sections().empty())) {
      return Target{in.target};  // A veneer.
    }
    // ARM's veneers change state, or compute an address, before they jump.
    const bool is_veneer = map_.survey() != nullptr && !module_.sections().empty();
    if (in.refers_to_data() && !(is_veneer && in.operand == Operand::kAddress)) {
      const bool fetches = in.flow == Flow::kIndirectJump || !module_.sections().empty();
      return fetches ? words_.in_slot(in.target) : std::nullopt;
    }
    if (in.flow != Flow::kLandingMark && in.flow != Flow::kPlain) break;
    address = in.end();
  }
  return std::nullopt;
}

bool Callees::may_be_stub(LinkAddress address) const {
  const binary::Body* body = body_at(address);
  if (body == nullptr && map_.survey() != nullptr) return true;  // gold names no veneer.
  if (!module_.sections().empty()) return body != nullptr && body->stubs;
  return body == nullptr || body->owner == binary::kNoOwner ||
         list_.functions[body->owner].name.empty();
}

std::optional<Callee> Callees::callee_for(Target target) {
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

std::optional<Callee> Callees::pointee(Target target) {
  if (target.symbol == 0 && !strays_.contains(target.address)) {
    const binary::Body* body = body_at(target.address);
    if (body == nullptr || !map_.starts().has(target.address)) return std::nullopt;
    if (body->stubs) {
      const std::optional<Target> slot = through_stub(target.address);
      return slot ? callee_for(*slot) : std::nullopt;
    }
    const uint32_t function = function_of_body_[body - list_.bodies.data()];
    if (function == kNone || functions_[function].entry != target.address) {
      return std::nullopt;
    }
  }
  return callee_for(target);
}

}  // namespace sonde::callgraph
