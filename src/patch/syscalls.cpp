#include "patch/syscalls.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/syscall_names.h"
#include "patch/backend.h"
#include "patch/placement.h"

namespace sonde::patch {
namespace {

constexpr std::string_view kCancellable =
    "the C library tells by its address whether a thread may be cancelled";
constexpr std::string_view kDoubtful = "it may be data";
constexpr std::string_view kForeign = "it is made by another convention than the program's";
constexpr std::string_view kNoRoomNear = "there is no room for a jump near it";

SyscallProbes probes_for(const code::CodeMap& map, const code::SyscallSite& site,
                         const Options& options) {
  if (!site.number) return options.probe_syscall(std::nullopt);
  const std::string_view name = syscall_name(Machine{map.module().machine()}, *site.number);
  return name.empty() && site.doubtful ? SyscallProbes::kNone : options.probe_syscall(name);
}

// The function that holds a site of that kind, if the agent is to stand in for it.
std::optional<LinkAddress> cancellable_entry(const code::CodeMap& map,
                                             const code::SyscallSite& site,
                                             const Options& options) {
  constexpr uint64_t kLongestPrologue = 32;
  if (!site.fixture || site.fixture->kind != code::Fixture::Kind::kCancellable ||
      options.probe_syscall("read") == SyscallProbes::kNone) {
    return std::nullopt;
  }
  const LinkAddress begin = site.fixture->range.begin;
  const binary::Body* body = map.functions().body_at(begin);
  return body != nullptr && begin - body->range.begin <= kLongestPrologue ? body->range.begin
                                                                          : begin;
}

// A place in each run of bytes that would be a branch to the entry.
std::vector<LinkAddress> possible_callers(const code::CodeMap& map, LinkAddress entry) {
  code::AddressSet target(map.bounds());
  target.add({entry, entry + 1});
  std::vector<LinkAddress> all;
  for (const LinkRange text : map.module().text()) {
    const std::vector<LinkAddress> some =
        backend_for(map.module().machine())
            ->find_branch_bytes(map.module().bytes_in(text), text.begin, target);
    all.insert(all.end(), some.begin(), some.end());
  }
  return all;
}

// Its first instruction gets a copy, for the calls to lead to, but no door: the function stays as
// it is, and the agent calls it.
bool divert_callers(Layout& layout, LinkAddress entry) {
  const code::CodeMap& map = layout.map();
  const std::optional<code::Instruction> first = map.at(entry);
  std::vector<LinkAddress> listed;
  map.each_branch([&](LinkAddress from, LinkAddress to, bool /*is_call*/) {
    if (to == entry) listed.push_back(from);
  });
  bool is_called = !listed.empty();
  // The map does not list the calls in stripped code without unwind tables. Those must move.
  for (LinkAddress at : possible_callers(map, entry)) {
    if (!map.code().has(at)) continue;
    while (!map.starts().has(at) && map.code().has(at - 1)) at = at - 1;
    const std::optional<code::Instruction> call = map.at(at);
    if (!call || call->target != entry || std::ranges::count(listed, at) != 0) continue;
    if (!layout.move({.range = call->range(), .effort = Effort::kIslands})) return false;
    is_called = true;
  }
  return first && is_called && layout.move({.range = first->range(), .no_door = true});
}

// musl ends a detached thread so: munmap, and straight on to exit. A probe would need the stack,
// so the one before munmap tells of both.
bool unmaps_own_stack(const code::CodeMap& map, const code::SyscallSite& first,
                      const code::SyscallSite& second) {
  const code::Conventions& abi = map.cpu().conventions();
  if (first.number != abi.munmap_number || second.number != abi.exit_number) return false;
  std::optional<code::Instruction> in = map.falling_into(second.address);
  while (in && in->address > first.address && !in->is_call()) in = map.falling_into(in->address);
  return in && in->address == first.address;
}

}  // namespace

std::vector<code::SyscallSite> find_syscalls(code::CodeMap& map, const Options& options) {
  const std::vector<LinkAddress> candidates = find_syscall_candidates(map);
  for (const LinkAddress candidate : candidates) {
    map.scan_around(candidate);
    const std::optional<code::SyscallSite> site = examine_syscall(map, candidate);
    if (site && probes_for(map, *site, options) != SyscallProbes::kNone) {
      scan_surroundings(map, candidate);
      if (const auto entry = cancellable_entry(map, *site, options)) {
        for (const LinkAddress from : possible_callers(map, *entry)) scan_surroundings(map, from);
      }
    }
  }
  const std::vector<LinkAddress> foreign = find_foreign_syscalls(map);
  map.finish();
  std::vector<code::SyscallSite> sites;
  for (const LinkAddress candidate : candidates) {
    if (const auto site = examine_syscall(map, candidate)) sites.push_back(*site);
  }
  for (const LinkAddress address : foreign) {
    const auto place = std::ranges::lower_bound(sites, address, {}, &code::SyscallSite::address);
    if (place == sites.end() || place->address != address)
      sites.insert(place, {.address = address, .foreign = true});
  }
  return sites;
}

void choose_syscalls(Layout& layout, const std::vector<code::SyscallSite>& sites,
                     const Options& options, Probes& probes, Result& result) {
  for (size_t i = 0; i < sites.size(); ++i) {
    const code::SyscallSite& site = sites[i];
    const std::optional<LinkAddress> entry = cancellable_entry(layout.map(), site, options);
    const bool diverted = entry && result.plan.cancellable == 0 && divert_callers(layout, *entry);
    if (diverted) result.plan.cancellable = entry->value;
    if (site.fixture)
      layout.freeze({entry.value_or(site.fixture->range.begin), site.fixture->range.end});
    if (diverted) continue;
    if (site.fixture && site.fixture->kind == code::Fixture::Kind::kSignalReturn) continue;
    const SyscallProbes wanted = probes_for(layout.map(), site, options);
    if (wanted == SyscallProbes::kNone) continue;
    if (site.fixture) {
      result.missed_syscalls.push_back({site.address, site.number, kCancellable, true});
    } else if (site.doubtful || site.foreign) {
      result.missed_syscalls.push_back(
          {site.address, site.number, site.foreign ? kForeign : kDoubtful});
    } else if (i == 0 || !unmaps_own_stack(layout.map(), sites[i - 1], site)) {
      const bool stack_survives =
          i + 1 == sites.size() || !unmaps_own_stack(layout.map(), site, sites[i + 1]);
      probes.syscalls.push_back(
          {site.address, site.number, wanted == SyscallProbes::kBeforeAndAfter && stack_survives});
    }
  }
}

void place_syscalls(Layout& layout, Probes& probes, Result& result) {
  for (const SyscallProbe& probe : probes.syscalls) {
    place_syscall(layout, probe.site, probe.after);
    if (!layout.moved().has(probe.site)) {
      result.missed_syscalls.push_back({probe.site, probe.number, kNoRoomNear});
    }
  }
  if (const LinkAddress entry{result.plan.cancellable}; entry.value != 0) {
    probes.entries.insert(std::ranges::lower_bound(probes.entries, entry, {}, &EntryProbe::point),
                          {.point = entry, .wrapper = abi::Entrance::kCancellable});
  }
  if (!result.missed_syscalls.empty()) {
    const MissedSyscall& first = result.missed_syscalls.front();
    result.plan.unprobed_syscalls =
        fmt::format("the one at {:#x} has no probe, because {}", first.address.value, first.reason);
  }
}

}  // namespace sonde::patch
