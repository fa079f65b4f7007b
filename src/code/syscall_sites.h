// Finds a module's system calls, and their numbers.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "code/code_map.h"

namespace sonde::code {

struct SyscallSite {
  LinkAddress address;
  std::optional<uint32_t> number;
  std::optional<Fixture> fixture;
  bool doubtful = false;  // It looks like one, but may be data.
  bool foreign = false;   // See find_foreign_syscalls().
};

// Every place that may be a system call, by address. Decodes nothing.
std::vector<LinkAddress> find_syscall_candidates(const CodeMap& map);

// What a candidate is, once the code around it is scanned; nothing if it is no system call.
std::optional<SyscallSite> examine_syscall(const CodeMap& map, LinkAddress candidate);

// The system calls by another convention than the program's. Scans the code around them.
std::vector<LinkAddress> find_foreign_syscalls(CodeMap& map);

// Scans all that may branch into the code around a site, or lend it room.
void scan_surroundings(CodeMap& map, LinkAddress site);

}  // namespace sonde::code
