// The library is not decoded as a whole. Only the code near each entry is, and whichever bodies
// have bytes that would be a branch into it. The layout then knows every way in, as it would after
// a full scan.
#include "patch/pointers.h"

#include <algorithm>
#include <map>

#include "code/syscall_sites.h"
#include "patch/placement.h"
#include "patch/roles.h"

namespace sonde::patch {
namespace {

using code::CodeMap;
using code::Instruction;

// How far from an entry its probe may disturb the code.
constexpr uint64_t kDisturbed = 160;

bool starts_function(const CodeMap& map, LinkAddress address) {
  if (map.survey() != nullptr &&
      std::ranges::binary_search(map.survey()->functions, address, {}, &binary::Symbol::address)) {
    return true;
  }
  const binary::Function* function = map.functions().function_at(address);
  return function != nullptr && function->range.begin == address && !function->mid_frame;
}

// A survey knows only one value for each register.
bool hides_choice(const CodeMap& map, const Instruction& in) {
  if (map.survey() == nullptr) return false;
  const code::Effects effects = map.effects(in);
  return (effects.writes & ~effects.replaces & ~effects.reads) != 0 && in.falls_through();
}

// A resolver picks among addresses that it computes. One that calls out may return anything, as
// that of gettimeofday does, which looks into the vDSO.
void add_implementations(CodeMap& map, LinkAddress resolver, Pointee& pointee) {
  const LinkRange body = map.scan_around(resolver);
  const size_t before = pointee.entries.size();
  bool understood = !map.irregular().has(resolver);
  for (LinkAddress at = body.begin; (at = map.starts().first_in({at, body.end})) != body.end;
       at = at + 1) {
    const Instruction in = map.at(at).value_or(Instruction{});
    if (in.is_call() || in.is_indirect() || hides_choice(map, in) ||
        (in.is_jump() && !body.contains(in.target)) ||
        (in.refers_to_data() && map.import_at(in.target) != nullptr)) {
      understood = false;
    } else if (in.operand == code::Operand::kAddress && starts_function(map, in.target)) {
      pointee.entries.push_back(in.target);
    } else if (in.operand == code::Operand::kAddress && map.bounds().contains(in.target)) {
      understood = false;
    }
  }
  if (!understood || pointee.entries.size() == before) pointee.complete = false;
}

void scan_ways_in(CodeMap& map, const Backend& backend, const std::vector<Pointee>& pointees) {
  code::AddressSet near(map.bounds());
  const std::vector<binary::Body>& bodies = map.functions().bodies;
  for (const Pointee& pointee : pointees) {
    for (const LinkAddress entry : pointee.entries) {
      const LinkRange range{entry - std::min(kDisturbed, entry.value), entry + kDisturbed};
      for (const LinkAddress at : {range.begin, entry, range.end}) scan_surroundings(map, at);
      near.add(range);
      // The start of a body keeps a door, so its many callers do not matter.
      auto body = std::ranges::lower_bound(
          bodies, range.begin, {}, [](const binary::Body& each) { return each.range.begin; });
      for (; body != bodies.end() && body->range.begin < range.end; ++body) {
        near.remove({body->range.begin, body->range.begin + 1});
      }
    }
  }
  for (const LinkRange text : map.module().text()) {
    for (const LinkAddress from :
         backend.find_branch_bytes(map.module().bytes_in(text), text.begin, near)) {
      map.scan_around(from);
    }
  }
}

}  // namespace

std::vector<Pointee> find_pointees(CodeMap& map, const Backend& backend, const Options& options) {
  std::map<std::string_view, Pointee> by_name;
  for (const binary::Symbol& symbol : map.functions().symbols) {
    if (!symbol.exported || !options.is_pointed_to(symbol.name)) continue;
    Pointee& pointee = by_name[symbol.name];
    pointee.name = symbol.name;
    if (!starts_function(map, symbol.address)) {
      pointee.complete = false;
    } else if (symbol.kind == binary::Symbol::Kind::kIfunc) {
      add_implementations(map, symbol.address, pointee);
    } else {
      pointee.entries.push_back(symbol.address);
    }
  }
  std::vector<Pointee> pointees;
  pointees.reserve(by_name.size());
  for (auto& [name, pointee] : by_name) pointees.push_back(std::move(pointee));
  if (!pointees.empty()) scan_ways_in(map, backend, pointees);
  return pointees;
}

std::vector<LinkAddress> choose_pointees(const CodeMap& map, const std::vector<Pointee>& pointees,
                                         Probes& probes, Result& result) {
  std::vector<LinkAddress> entries;
  for (const Pointee& pointee : pointees) {
    const auto function = static_cast<uint32_t>(result.functions.size());
    const std::string_view untimed = untimed_by_name(pointee.name);
    bool complete = pointee.complete;
    for (const LinkAddress entry : pointee.entries) {
      const LinkAddress point = probe_point(map, entry);
      if (map.functions().body_at(point) != map.functions().body_at(entry)) {
        complete = false;
        continue;
      }
      auto probe = std::ranges::lower_bound(probes.entries, point, {}, &EntryProbe::point);
      if (probe == probes.entries.end() || probe->point != point) {
        probe = probes.entries.insert(probe, {.point = point});
        entries.push_back(entry);
      }
      if (!untimed.empty()) probe->rule = abi::ReturnRule::kKeep;
      if (probe->function != abi::kNoFunction) {
        const std::pair names(pointee.name, result.functions[probe->function].name);
        if (names.first != names.second) result.merged_pointers.insert(names);
        continue;
      }
      probe->function = function;
      probe->from_traced_code_only = true;
      if (result.functions.size() > function) continue;
      result.functions.push_back(
          {.name = pointee.name, .address = entry, .imported = true, .reason = untimed});
    }
    if (!complete) result.unseen_pointers.push_back(pointee.name);
  }
  return entries;
}

}  // namespace sonde::patch
