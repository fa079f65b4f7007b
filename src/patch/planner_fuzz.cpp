// Any bytes give an Error, or a plan that keeps the promises of abi/plan.h.
#include <algorithm>
#include <cstdlib>

#include "base/error.h"
#include "patch/inference.h"
#include "patch/planner.h"

namespace sonde::patch {
namespace {

void require(bool promise) {
  if (!promise) std::abort();
}

void check_fixups(const std::vector<abi::Fixup>& fixups, size_t size) {
  for (const abi::Fixup fixup : fixups) {
    require(fixup.offset + fixup.size() <= size);
  }
}

void check(const Result& result) {
  const abi::Plan& plan = result.plan;
  uint64_t end = 0;
  for (const abi::Patch& patch : plan.patches) {
    require(patch.address >= end && patch.offset + patch.size <= plan.patch_bytes.size());
    end = patch.address + patch.size;
    require(std::ranges::any_of(plan.segments, [&](const abi::Segment& segment) {
      // Only a static ARM program has a patch in its exception index.
      return (segment.executable || plan.area_lies_above) && segment.span.begin <= patch.address &&
             end <= segment.span.end;
    }));
  }
  check_fixups(plan.area_fixups, plan.area.size());
  check_fixups(plan.patch_fixups, plan.patch_bytes.size());
  require(std::ranges::is_sorted(plan.probes, {}, &abi::Probe::resume));
  for (const abi::Probe& probe : plan.probes) {
    require(probe.resume < plan.area.size() && probe.function < result.functions.size());
  }
  for (const Outcome& outcome : result.functions) {
    require(outcome.state != Outcome::State::kSkipped || !outcome.reason.empty());
  }
}

}  // namespace
}  // namespace sonde::patch

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace sonde;
  try {
    const binary::Module module({data, data + size}, "input");
    binary::FunctionList functions = binary::find_functions(module);
    patch::check(patch::plan(module, functions, {}));
    patch::infer_functions(module, functions);
    patch::check(patch::plan(
        module, functions,
        {.trace_function = [](const binary::Function& each) { return each.range.size() % 8 != 7; },
         .trace_import = [](std::string_view name) { return name.size() % 8 != 5; },
         .probe_syscall = [](auto) { return patch::SyscallProbes::kBeforeAndAfter; }}));
  } catch (const Error&) {
    return 0;
  }
  return 0;
}
