// Language runtimes that walk their own stacks, and abort on a return address that they do not
// know.
#pragma once

#include <string_view>
#include <vector>

#include "abi/plan.h"
#include "binary/functions.h"
#include "code/syscall_sites.h"

namespace sonde::patch {

struct RuntimeCode {
  LinkRange range;
  std::string_view reason;
};

bool is_go(const binary::Module& module);

// The code of V8, OCaml and GHC, as far as symbols tell. By address, and disjoint.
std::vector<RuntimeCode> find_runtime_code(const binary::FunctionList& list);

// For Plan::redirectable.
std::vector<abi::Span> redirectable_code(const binary::Module& module,
                                         const binary::FunctionList& list,
                                         const std::vector<RuntimeCode>& runtimes,
                                         const std::vector<code::SyscallSite>& syscalls);

}  // namespace sonde::patch
