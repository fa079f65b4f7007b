// The planner: a module in; a plan, and a reason for each refusal, out. It touches no process.
// docs/patching.md explains the method.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <set>
#include <string_view>
#include <utility>
#include <vector>

#include "abi/plan.h"
#include "binary/functions.h"
#include "binary/module.h"

namespace sonde::patch {

enum class SyscallProbes : uint8_t { kNone, kBefore, kBeforeAndAfter };

// The probes by which the agent follows threads, processes and mappings. `name` is absent if the
// code does not show which call it makes.
SyscallProbes lifecycle_probes(std::optional<std::string_view> name);

// Those that record every call.
SyscallProbes recording_probes(std::optional<std::string_view> name);

struct Options {
  // Which functions to trace, and which imports. If one is unset, none of that kind are traced or
  // listed; if both are, only the code around system calls is decoded.
  std::function<bool(const binary::Function&)> trace_function;
  std::function<bool(std::string_view name)> trace_import;
  // For a library in which neither are traced: whether traced code has a pointer to an export.
  std::function<bool(std::string_view name)> is_pointed_to;
  bool is_detachable = false;  // As in the Plan.
  std::function<SyscallProbes(std::optional<std::string_view> name)> probe_syscall =
      lifecycle_probes;
};

// What became of a function or an import. Names point into the module; reasons are constants.
struct Outcome {
  enum class State : uint8_t { kTraced, kExcluded, kSkipped };
  std::string_view name;  // Empty if it has none.
  std::string_view file;
  LinkAddress address;  // For an import, its slot; for an export that is pointed to, its entry.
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

// What a return address on the stack of a running process tells.
struct KnownCall {
  LinkAddress end;
  LinkAddress target;                  // 0 if the code does not show it.
  uint32_t import = abi::kNoFunction;  // An index into Result::functions.
};

struct Result {
  abi::Plan plan;
  // What Probe::function indexes: functions by address, then imports. It leaves out unnamed
  // functions that the code shows to be parts of others, and imports that no code calls.
  std::vector<Outcome> functions;
  std::vector<MissedSyscall> missed_syscalls;
  std::vector<KnownCall> calls;  // By address. Only with Options::is_detachable.
  // Traced imports whose address the module takes. Their libraries must catch such calls.
  std::vector<std::string_view> escaped_imports;
  // Exports that are pointed to, and not sure to be caught.
  std::vector<std::string_view> unseen_pointers;
  // Likewise those that are caught under a second name, whose code they share.
  std::set<std::pair<std::string_view, std::string_view>> merged_pointers;
  // Why nothing at all is patched; empty if that is not so.
  std::string_view untouched;
};

// `functions` is find_functions() of the module, whatever the options. Throws an Error for a
// malformed module; one that is sound but not supported gets Plan::refusal.
Result plan(const binary::Module& module, const binary::FunctionList& functions,
            const Options& options);

}  // namespace sonde::patch
