// Language runtimes that walk their own stacks, and abort on a return address that they do not
// know.
#pragma once

#include <functional>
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

// The start-up code that C compilers link in has no unwind tables, but it is no larger than this.
inline constexpr uint64_t kStartUpCode = 512;

// The stretches of text, of more than `least` bytes, that hold no body of a kind.
std::vector<LinkRange> stretches_without(const binary::Module& module,
                                         const binary::FunctionList& list, uint64_t least,
                                         const std::function<bool(const binary::Body&)>& of_kind);

bool section_holds(const binary::Module& module, std::string_view name, std::string_view text);

bool is_go(const binary::Module& module);

// The code of V8, OCaml and GHC, as far as symbols tell. By address, and disjoint.
std::vector<RuntimeCode> find_runtime_code(const binary::Module& module,
                                           const binary::FunctionList& list);

// For Plan::redirectable.
std::vector<abi::Span> redirectable_code(const binary::Module& module,
                                         const binary::FunctionList& list,
                                         const std::vector<RuntimeCode>& runtimes,
                                         const std::vector<code::SyscallSite>& syscalls);

}  // namespace sonde::patch
