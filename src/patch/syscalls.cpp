#include "patch/syscalls.h"

#include "base/syscall_names.h"
#include "patch/placement.h"

namespace sonde::patch {
namespace {

constexpr std::string_view kCancellable =
    "the C library tells by its address whether a thread may be cancelled";
constexpr std::string_view kNoStack = "the thread has unmapped its own stack by then";
constexpr std::string_view kDoubtful = "it may be data";
constexpr std::string_view kNoRoomNear = "there is no room for a jump near it";

SyscallProbes probes_for(const code::CodeMap& map, const code::SyscallSite& site,
                         const Options& options) {
  if (!site.number) return options.probe_syscall(std::nullopt);
  return options.probe_syscall(syscall_name(Machine{map.module().machine()}, *site.number));
}

// musl ends a detached thread so: munmap, and straight on to exit. A probe would need the stack.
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
    }
  }
  map.finish();
  std::vector<code::SyscallSite> sites;
  for (const LinkAddress candidate : candidates) {
    if (const auto site = examine_syscall(map, candidate)) sites.push_back(*site);
  }
  return sites;
}

void choose_syscalls(Layout& layout, const std::vector<code::SyscallSite>& sites,
                     const Options& options, Probes& probes, Result& result) {
  for (size_t i = 0; i < sites.size(); ++i) {
    const code::SyscallSite& site = sites[i];
    if (site.fixture) layout.freeze(site.fixture->range);
    if (site.fixture && site.fixture->kind == code::Fixture::Kind::kSignalReturn) continue;
    const SyscallProbes wanted = probes_for(layout.map(), site, options);
    if (wanted == SyscallProbes::kNone) continue;
    if (site.fixture) {
      result.missed_syscalls.push_back({site.address, site.number, kCancellable, true});
    } else if (site.doubtful) {
      result.missed_syscalls.push_back({site.address, site.number, kDoubtful});
    } else if (i > 0 && unmaps_own_stack(layout.map(), sites[i - 1], site)) {
      result.missed_syscalls.push_back({site.address, site.number, kNoStack, true});
    } else {
      const bool stack_survives =
          i + 1 == sites.size() || !unmaps_own_stack(layout.map(), site, sites[i + 1]);
      probes.syscalls.push_back(
          {site.address, site.number, wanted == SyscallProbes::kBeforeAndAfter && stack_survives});
    }
  }
}

void place_syscalls(Layout& layout, const Probes& probes, Result& result) {
  for (const SyscallProbe& probe : probes.syscalls) {
    place_syscall(layout, probe.site, probe.after);
    if (!layout.moved().has(probe.site)) {
      result.missed_syscalls.push_back({probe.site, probe.number, kNoRoomNear});
    }
  }
}

}  // namespace sonde::patch
