#include "capture/module_loader.h"

#include <algorithm>

#include "base/error.h"

namespace sonde::capture {
namespace {

using Order = abi::Order::Kind;

// Another thread may take the addresses between our look at the map and the agent's mmap().
constexpr int kMostAttempts = 8;

// Not all of a module: the kernel may map the vDSO between a loader's code and its data. A call may
// be the last instruction.
RunRange code_of(const inject::Placement& module) {
  abi::Span span{UINT64_MAX, 0};
  for (const abi::Segment& segment : module.plan->segments) {
    if (!segment.executable) continue;
    span = {std::min(span.begin, segment.span.begin), std::max(span.end, segment.span.end)};
  }
  if (span.end % inject::page_size() != 0) ++span.end;
  return module.at_run_time(span);
}

}  // namespace

void ModuleLoader::load_pending(const std::shared_ptr<Request>& request,
                                std::function<void()> done) {
  AddressSpace& space = *request->space;
  if (space.pending.empty()) return done();
  const AddressSpace::Pending next = space.pending.back();
  space.pending.pop_back();
  load({request, next.segment, next.module, space.name,
        [this, request, done = std::move(done)] { load_pending(request, done); }});
}

void ModuleLoader::load_mapped(const std::shared_ptr<Request>& request) {
  const auto [address, size, descriptor, offset, caller] = request->values;
  const Layout& layout = request->space->layout;
  // Others map code for their own ends, and may copy or compare it.
  const auto* thunks = layout.tracer.find({caller});
  if (thunks == nullptr || !thunks->value || !thunks->value->loads_libraries) {
    return request->finish(false);
  }

  const std::string link =
      fmt::format("/proc/{}/fd/{}", request->task->tid(), static_cast<int>(descriptor));
  const std::string path = read_link(link).value_or("a library of " + request->space->name);
  const auto planned = [this, request, path](const PlannedModule* module,
                                             const std::string& error) {
    if (module == nullptr) catalog_->gap("the calls and threads of " + path, error, "");
    const auto segment =
        module == nullptr ||
                Machine{module->plan.machine} != request->space->layout.image->machine()
            ? std::nullopt
            : inject::segment_mapped_at(module->plan, {request->values[0]}, {request->values[3]});
    if (!segment || segment->range.end.value >
                        request->values[0] + round_up(request->values[1], inject::page_size())) {
      return request->finish(false);
    }
    load({request, *segment, {module, segment->module.bias}, path, [request] {
            request->finish(true);
          }});
  };
  try {
    plans_->plan({ModuleFile::Role::kLibrary, path, open_to_read(link), layout.program}, planned);
  } catch (const Error&) {
    planned(nullptr, "its process does not let the recorder open it");
  }
}

void ModuleLoader::patch_again(Request& request) const {
  const AddressSpace& space = *request.space;
  const auto* module = space.layout.modules.find({request.values[0]});
  if (const auto area = module == nullptr ? std::nullopt : thunks_of(space, module->value)) {
    // The patches that are still there are written over themselves.
    inject::write_patches(
        space.memory, {{&module->value.planned->plan, module->value.bias}, module->range}, *area);
  }
  request.finish(true);
}

void ModuleLoader::load(const Job& job) {
  AddressSpace& space = *job.request->space;
  const auto* known = space.layout.modules.find(job.segment.range.begin);
  if (known == nullptr || !known->value.is(job.module)) {
    space.layout.modules.add(code_of(job.segment.module), job.module, [&](const auto& old) {
      job.request->order(Order::kForgetSites, old.range.begin.value, old.range.end.value);
    });
  }
  const abi::Plan& plan = job.module.planned->plan;
  if (!plan.unprobed_syscalls.empty() && !space.prepared) {
    job.request->task->lacks_probes({"some system calls of " + job.name, plan.unprobed_syscalls});
  }
  if (plan.area.empty()) return complete(job);
  if (plan.cancellable != 0 && !space.layout.was_left(abi::kCancellable, job.segment.range)) {
    job.request->order(Order::kAddRegion, job.segment.range.begin.value,
                       job.segment.range.end.value, abi::kCancellable,
                       plan.cancellable + job.segment.module.bias);
  }
  attempt(job, [&] {
    if (!space.prepared) {
      job.request->order(Order::kGuardCode, job.segment.range.begin.value,
                         job.segment.range.end.value);
    }
    auto area = thunks_of(space, job.module);
    if (!area) area = adopt_thunks(space, job);
    if (!area) return map_thunks(job);
    if (space.prepared) return patch(job, *area);
    job.request->then(
        [this, job, area](uint64_t /*result*/) { attempt(job, [&] { patch(job, *area); }); });
  });
}

std::optional<RunAddress> ModuleLoader::thunks_of(const AddressSpace& space,
                                                  const LoadedModule& module) const {
  for (const auto& [end, area] : space.layout.tracer) {
    if (!area.value || !area.value->is(module)) continue;
    try {  // A child may know of thunks that another thread of its parent mapped after the fork.
      const uint64_t entrance = space.memory.read_array<uint64_t>(area.range.begin, 1)[0];
      if (entrance == space.layout.agent.value + space.layout.image->head().entrances[0])
        return area.range.begin;
    } catch (const Error&) {
      continue;
    }
  }
  return std::nullopt;
}

// An earlier recording with the same options has left the very same bytes.
std::optional<RunAddress> ModuleLoader::adopt_thunks(AddressSpace& space, const Job& job) {
  const size_t size = job.module.planned->plan.area.size();
  for (const auto& [range, flags, unused] : space.layout.left_behind) {
    if (flags != abi::kTracerCode || range.size() != round_up(size, inject::page_size()) ||
        space.memory.read_array<uint8_t>(range.begin, size) !=
            inject::thunks_at(job.segment.module, range.begin, space.layout.image->head(),
                              space.layout.agent)) {
      continue;
    }
    space.layout.tracer.add(range, job.module);
    return range.begin;
  }
  return std::nullopt;
}

void ModuleLoader::map_thunks(Job job) {
  if (++job.attempts > kMostAttempts) fail("its process could not map memory for the probes");
  const auto& tables = job.request->space->layout.static_tables;
  const bool is_placed =
      tables && job.module.planned->id == job.request->space->layout.program && tables->area();
  const RunRange room =
      is_placed
          ? *tables->area()
          : inject::find_room(job.segment.module, inject::memory_areas(job.request->task->tid()));
  job.request->order(Order::kMapCode, room.begin.value, room.size());
  job.request->then([this, job, room](uint64_t address) {
    attempt(job, [&] {
      if (address != room.begin.value) return map_thunks(job);
      AddressSpace& space = *job.request->space;
      space.memory.write(
          room.begin, inject::thunks_at(job.segment.module, room.begin, space.layout.image->head(),
                                        space.layout.agent));
      space.layout.tracer.add(room, job.module);
      job.request->order(Order::kAddRegion, room.begin.value, room.end.value, abi::kTracerCode,
                         room.begin.value + job.module.planned->plan.unwind_index);
      patch(job, room.begin);
    });
  });
}

void ModuleLoader::patch(const Job& job, RunAddress area) {
  AddressSpace& space = *job.request->space;
  if (space.prepared) {
    space.prepared->push_back({job.segment, area});
  } else {
    inject::write_patches(space.memory, job.segment, area);
  }
  const abi::Plan& plan = job.module.planned->plan;
  job.request->order(Order::kAddRegion, job.segment.range.begin.value, job.segment.range.end.value,
                     abi::kPatched | (plan.is_detachable ? uint32_t{abi::kDetachable} : 0));
  for (const abi::Span span : plan.hooks) {
    const RunRange hook = job.segment.module.at_run_time(span);
    const bool is_known = std::ranges::any_of(space.layout.left_behind,
                                              [&](const auto& old) { return old.range == hook; });
    if (hook.overlaps(job.segment.range) && !is_known)
      job.request->order(Order::kAddRegion, hook.begin.value, hook.end.value, abi::kHook);
  }
  complete(job);
}

void ModuleLoader::attempt(const Job& job, const std::function<void()>& step) {
  try {
    step();
  } catch (const Error& error) {
    if (!job.request->task->has_ended()) {
      catalog_->gap("the calls and threads of " + job.name, error.what(), "");
      job.request->task->lacks_probes({});
    }
    complete(job);
  }
}

void ModuleLoader::complete(const Job& job) {
  const abi::Plan& plan = job.module.planned->plan;
  const RunRange code = job.segment.range;
  const uint32_t flags = abi::kModule | (plan.has_unwinder ? uint32_t{abi::kHasUnwinder} : 0) |
                         (plan.traces_calls_out ? uint32_t{abi::kTracesCallsOut} : 0);
  const auto add_region = [&](RunRange range, uint32_t more) {
    job.request->order(Order::kAddRegion, std::max(range.begin, code.begin).value,
                       std::min(range.end, code.end).value, flags | more);
  };
  bool covered = false;
  for (const abi::Span span : plan.redirectable) {
    const RunRange range = job.segment.module.at_run_time(span);
    if (!job.request->space->layout.may_redirect || !range.overlaps(code)) continue;
    add_region(range, abi::kRedirectable);
    covered = range.begin <= code.begin && code.end <= range.end;
  }
  if (!covered) add_region(code, 0);
  job.done();
}

}  // namespace sonde::capture
