// The planner: a module in; a plan, and a reason for each refusal, out. It touches no process.
// docs/patching.md explains the method.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string_view>
#include <vector>

#include "abi/plan.h"
#include "binary/functions.h"
#include "binary/module.h"

namespace sonde::patch {

enum class SyscallProbes : uint8_t { kNone, kBefore, kBeforeAndAfter };

// The probes by which the agent follows threads, processes and mappings. `number` is x86-64's, and
// is absent if the code does not show it.
SyscallProbes lifecycle_probes(std::optional<uint32_t> number);

struct Options {
  // Which functions to trace, and which imports. If one is unset, none of that kind are traced or
  // listed; if both are, only the code around system calls is decoded.
  std::function<bool(const binary::Function&)> trace_function;
  std::function<bool(std::string_view name)> trace_import;
  std::function<SyscallProbes(std::optional<uint32_t> number)> probe_syscall = lifecycle_probes;
};

// What became of a function or an import. Names point into the module; reasons are constants.
struct Outcome {
  enum class State : uint8_t { kTraced, kExcluded, kSkipped };
  std::string_view name;  // Empty if it has none.
  std::string_view file;
  LinkAddress address;  // For an import, its slot.
  uint64_t size = 0;
  bool imported = false;
  State state = State::kTraced;
  std::string_view reason;  // Why it was skipped or, if traced, why its calls cannot be timed.
};

// A system-call instruction that should have a probe and has none.
struct MissedSyscall {
  LinkAddress address;
  std::optional<uint32_t> number;
  std::string_view reason;
  bool by_design = false;  // The C library leaves no safe place for a probe, in any program.
};

struct Result {
  abi::Plan plan;
  // What Probe::function indexes: functions by address, then imports. It leaves out unnamed
  // functions that the code shows to be parts of others, and imports that no code calls.
  std::vector<Outcome> functions;
  std::vector<MissedSyscall> missed_syscalls;
  // Traced imports whose address the code also takes. Calls through such a pointer are not seen.
  std::vector<std::string_view> escaped_imports;
  // Why nothing at all is patched; empty if that is not so.
  std::string_view untouched;
};

// `functions` is find_functions() of the module, whatever the options. Throws an Error for a
// malformed module; one that is sound but not supported gets Plan::refusal.
Result plan(const binary::Module& module, const binary::FunctionList& functions,
            const Options& options);

}  // namespace sonde::patch
