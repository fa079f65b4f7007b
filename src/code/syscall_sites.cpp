#include "code/syscall_sites.h"

#include <algorithm>

#include "code/value_flow.h"

namespace sonde::code {
namespace {

// Data may decode cleanly. A real system call is reached by a branch or follows a move of its
// number.
bool is_plausible(const CodeMap& map, LinkAddress site) {
  const Register holder = map.cpu().conventions().syscall_number;
  LinkAddress at = site;
  for (int steps = 0; steps < 32; ++steps) {
    if (map.jumped_to().has(at) || map.called().has(at)) return true;
    const std::optional<Instruction> last = map.falling_into(at);
    if (!last) {
      const binary::Body* body = map.functions().body_at(at);
      return body != nullptr && (body->range.begin == at || !map.pinned().has(at));
    }
    if (map.effects(*last).destination == holder) return true;
    at = last->address;
  }
  return map.functions().body_at(site) != nullptr;
}

// Thumb's conditional system call is part of a block, which counts as one instruction.
std::optional<SyscallSite> enclosing_site(const CodeMap& map, LinkAddress candidate) {
  if (map.survey() == nullptr) return std::nullopt;
  for (unsigned back = 1; back < map.cpu().conventions().longest_instruction; ++back) {
    if (const std::optional<Instruction> in = map.at(candidate - back)) {
      return in->flow == Flow::kSyscall ? std::optional(SyscallSite{in->address}) : std::nullopt;
    }
  }
  return std::nullopt;
}

}  // namespace

std::vector<LinkAddress> find_syscall_candidates(const CodeMap& map) {
  std::vector<LinkAddress> all;
  for (const LinkRange text : map.module().text()) {
    const std::vector<LinkAddress> some =
        map.cpu().find_syscall_bytes(map.module().bytes_in(text), text.begin);
    all.insert(all.end(), some.begin(), some.end());
  }
  return all;
}

std::optional<SyscallSite> examine_syscall(const CodeMap& map, LinkAddress candidate) {
  const bool starts = map.starts().has(candidate);
  if (!starts && map.code().has(candidate)) return enclosing_site(map, candidate);
  if (starts && map.survey() != nullptr && map.at(candidate)->flow != Flow::kSyscall)
    return std::nullopt;
  const binary::Segment& segment = *map.module().segment_at(candidate);
  SyscallSite site{.address = candidate,
                   .fixture = map.cpu().fixture_at(segment.bytes, segment.range.begin, candidate)};
  if (starts) site.number = constant_in(map, candidate, map.cpu().conventions().syscall_number);
  if (site.number || site.fixture ||
      (starts && (map.survey() != nullptr || is_plausible(map, candidate))))
    return site;
  site.doubtful = true;
  site.number = map.cpu().number_before(segment.bytes.first(candidate - segment.range.begin));
  return site.number ? std::optional(site) : std::nullopt;
}

std::vector<LinkAddress> find_foreign_syscalls(CodeMap& map) {
  std::vector<LinkAddress> sites;
  for (const LinkRange text : map.module().text()) {
    for (const LinkAddress candidate :
         map.cpu().find_foreign_syscall_bytes(map.module().bytes_in(text), text.begin)) {
      map.scan_around(candidate);
      const std::optional<SyscallSite> site = examine_syscall(map, candidate);
      // What a survey has not found is data, and the bytes of an svc match too easily.
      if (!site || (site->doubtful && map.survey() != nullptr)) continue;
      if (site->doubtful || is_plausible(map, site->address)) sites.push_back(site->address);
    }
  }
  return sites;
}

void scan_surroundings(CodeMap& map, LinkAddress site) {
  constexpr uint64_t kReach = 160;  // Of a short branch, to or from what a probe displaces.
  const LinkRange home = map.scan_around(site);
  if (map.survey() != nullptr) return;  // Then all is scanned at once.
  for (LinkAddress at = site - std::min(kReach, site.value); at < site + kReach;) {
    at = std::max(map.scan_around(at).end, at + 1);
  }
  // A cold part jumps back from afar.
  for (LinkAddress at = home.begin; at < home.end; at = map.starts().first_in({at + 1, home.end})) {
    const std::optional<Instruction> in = map.at(at);
    if (in && in->is_jump() && !home.contains(in->target)) map.scan_around(in->target);
  }
}

}  // namespace sonde::code
