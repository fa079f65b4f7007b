// What the thunks must do, beside running the instructions that moved.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "abi/plan.h"
#include "abi/thunk.h"
#include "code/cpu.h"

namespace sonde::patch {

struct EntryProbe {
  LinkAddress point;
  uint32_t function = abi::kNoFunction;  // That is, it is only wrapped.
  abi::ReturnRule rule = abi::ReturnRule::kRedirect;
  std::optional<abi::Entrance> wrapper;
  bool from_traced_code_only = false;
};

struct SyscallProbe {
  LinkAddress site;
  std::optional<uint32_t> number;
  bool after = false;
};

struct ImportProbe {
  LinkAddress slot;
  uint32_t function = 0;
  uint64_t name = 0;
  abi::ReturnRule rule = abi::ReturnRule::kRedirect;
};

// A call or jump through an import's slot, or a load from it, that is to use the thunk instead.
struct ImportUse {
  code::Instruction instruction;
  uint32_t import = 0;  // An index into Probes::imports.
};

// An entry or a system call has its probe only if its instruction has moved.
struct Probes {
  std::vector<EntryProbe> entries;     // By address.
  std::vector<SyscallProbe> syscalls;  // By address.
  std::vector<ImportProbe> imports;
  std::vector<ImportUse> import_uses;  // By address.
  LinkAddress unwind_get_ip;
  bool self_contained = false;  // As Plan::is_detachable.
};

}  // namespace sonde::patch
