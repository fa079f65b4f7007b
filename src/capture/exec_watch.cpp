#include "capture/exec_watch.h"

#include <fcntl.h>
#include <sys/wait.h>

#include <algorithm>

#include "base/error.h"
#include "base/paths.h"
#include "capture/ring_sizes.h"
#include "capture/vdso.h"
#include "inject/bootstrap.h"
#include "inject/tracee.h"

namespace sonde::capture {
namespace {

// Then not even tracepoints see its system calls.
bool would_detach_events(const Task& task, int folder, const std::string& path) {
  return inject::would_gain_privileges(task.tid(), folder, path);
}

}  // namespace

ExecWatch::~ExecWatch() {
  for (const auto& [tid, held] : held_) {
    int status = 0;
    if (held.is_program) kill(tid, SIGKILL);  // It has not begun, and the recording has failed.
    if (!held.at_exec) {
      inject::interrupt(tid);
      while (waitpid(tid, &status, __WALL) < 0 && errno == EINTR) continue;
    }
    const bool signalled =
        WIFSTOPPED(status) && inject::classify_stop(status) == inject::Stop::kSignal;
    inject::release(tid, signalled ? WSTOPSIG(status) : 0);
  }
}

std::optional<Refusal> ExecWatch::seize(Task& task, int folder, const std::string& path,
                                        bool is_program) {
  task.exec_is_expected = true;
  if (inject::would_gain_privileges(task.tid(), folder, path)) {
    return Refusal{
        "it is setuid, setgid or has file capabilities, and would lose them if it were traced",
        "record a copy without them, as a user who has the rights that it needs"};
  }
  try {
    if (!holds(task.tid())) inject::seize(task.tid());
  } catch (const Error& error) {
    return Refusal{
        fmt::format("{}; a debugger may hold it, or the machine may forbid that", error.what()),
        "sonde doctor"};
  }
  held_[task.tid()] = {.pid = task.identity().pid, .is_program = is_program};
  return std::nullopt;
}

void ExecWatch::expect_program(const std::shared_ptr<Task>& task, const std::string& path,
                               Settled settled, Task::Began began) {
  if (const auto refusal = seize(*task, AT_FDCWD, path, true)) {
    if (!would_detach_events(*task, AT_FDCWD, path)) task->lacks_probes({.from_exec = true});
    return settled(refusal);
  }
  on_settled_ = std::move(settled);
  task->mute(std::move(began));
  tasks_->expect_agents();
}

void ExecWatch::expect(const std::shared_ptr<Request>& asked) {
  Request& request = *asked;
  // An exec holds a lock that seizing takes, until we have reaped the threads that it kills.
  if (std::ranges::any_of(held_, [&](const auto& held) {
        return held.second.pid == request.task->identity().pid && held.first != request.task->tid();
      })) {
    return queued_.push_back(asked);
  }
  std::string path;
  try {
    path = request.space->memory.read_path({request.values[1]});
  } catch (const Error&) {  // Then the exec fails too, or its memory is closed to us as well.
    path = "a program that " + request.space->name + " ran";
  }
  const auto refusal = seize(*request.task, static_cast<int>(request.values[0]), path, false);
  // A search of PATH tries files that are not there.
  if (refusal && (!path.starts_with('/') || access(path.c_str(), F_OK) == 0)) {
    catalog_->gap("the functions of " + path, refusal->reason, refusal->remedy);
    if (!would_detach_events(*request.task, static_cast<int>(request.values[0]), path)) {
      request.task->lacks_probes({"the system calls of " + path, refusal->reason, true});
    } else if (layers_.has(Layer::kSyscall)) {
      catalog_->gap("the system calls of " + path, refusal->reason, refusal->remedy);
    }
  }
  request.finish(true);
}

void ExecWatch::cancel(const std::shared_ptr<Request>& request) {
  request->task->exec_is_expected = false;
  const auto held = held_.find(request->task->tid());
  if (held == held_.end()) return request->finish(true);
  // It is answered once we have let go, so that the stop cannot break one of the program's calls.
  held->second.to_release = request;
  inject::interrupt(held->first);
}

void ExecWatch::ended(pid_t tid) {
  if (held_.erase(tid) == 0) return;
  for (const std::shared_ptr<Request>& request : std::exchange(queued_, {})) {
    if (!request->task->has_ended()) expect(request);
  }
}

void ExecWatch::stopped(pid_t tid, int wait_status, Ticks now) {
  const inject::Stop stop = inject::classify_stop(wait_status);
  if (stop != inject::Stop::kExec) {
    const auto request = held_[tid].to_release;
    if (request == nullptr) return inject::pass_stop(tid, wait_status);
    inject::release(tid, stop == inject::Stop::kSignal ? WSTOPSIG(wait_status) : 0);
    request->finish(true);
    return ended(tid);
  }

  const pid_t former = inject::former_tid(tid);
  const bool is_program = held_[former].is_program;
  held_.erase(former);
  held_[tid] = {.pid = static_cast<uint32_t>(tid), .is_program = is_program, .at_exec = true};
  std::erase_if(queued_, [&](const auto& request) {
    return request->task->identity().pid == held_[tid].pid;
  });
  const auto arrival = std::make_shared<Arrival>(Arrival{tasks_->after_exec(tid, former, now)});
  arrival->task->pause(now);
  arrival->path = arrival->task->identity().name;
  if (is_program) arrival->task->flow().seed_descriptors(tid);
  attempt(*arrival, [&] { plan_program(arrival); });
}

void ExecWatch::plan_program(const std::shared_ptr<Arrival>& arrival) {
  const pid_t pid = arrival->task->tid();
  const std::string link = fmt::format("/proc/{}/exe", pid);
  const auto path = read_link(link);
  if (!path) fail_errno("its process is closed to the recorder");
  arrival->path = *path;
  if (!inject::shares_our_ipc_namespace(pid)) fail("it runs in another IPC namespace");
  for (inject::MemoryArea& area : inject::memory_areas(pid)) {
    if (area.executable && area.inode != 0) arrival->code.push_back(area);
    if (is_vdso(area) && layers_.has(Layer::kSyscall)) arrival->vdso_area = area;
  }
  plans_->plan({ModuleFile::Role::kProgram, *path, open_to_read(link)},
               [this, arrival](const PlannedModule* program, const std::string& error) {
                 attempt(*arrival, [&] {
                   if (program == nullptr) fail("{}", error);
                   if (!program->plan.refusal.empty()) fail("{}", program->plan.refusal);
                   arrival->program = program;
                   plan_loader(arrival);
                 });
               });
}

void ExecWatch::plan_loader(const std::shared_ptr<Arrival>& arrival) {
  // The map escapes a newline in a path, so it is the other file that is told by its path.
  const auto own = std::ranges::find_if(arrival->code, [&](const inject::MemoryArea& area) {
    return area.path == arrival->path || area.path.find("\\012") != std::string::npos;
  });
  if (own == arrival->code.end()) fail("its code is not in its memory map");
  arrival->inode = own->inode;
  const auto loader = std::ranges::find_if(
      arrival->code, [&](const inject::MemoryArea& area) { return area.inode != arrival->inode; });
  if (loader == arrival->code.end()) return plan_vdso(arrival);

  // Paths in the map start from our root if they can, and else from the process's.
  const std::string inside = fmt::format("/proc/{}/root{}", arrival->task->tid(), loader->path);
  Descriptor file = open_to_read(access(inside.c_str(), F_OK) == 0 ? inside : loader->path);
  plans_->plan({ModuleFile::Role::kLoader, loader->path, std::move(file), arrival->program->id},
               [this, arrival](const PlannedModule* planned, const std::string& error) {
                 attempt(*arrival, [&] {
                   if (planned == nullptr) fail("its loader cannot be read: {}", error);
                   arrival->loader = planned;
                   plan_vdso(arrival);
                 });
               });
}

void ExecWatch::plan_vdso(const std::shared_ptr<Arrival>& arrival) {
  const uint16_t machine = arrival->program->plan.machine;
  if (!arrival->vdso_area || vdsos_.contains(machine)) return inject_agent(*arrival);
  plans_->plan(vdso_file(arrival->task->tid(), *arrival->vdso_area, arrival->program->id),
               [this, arrival, machine](const PlannedModule* planned, const std::string& error) {
                 if (planned == nullptr) catalog_->gap("the system calls of the vDSO", error, "");
                 vdsos_[machine] = planned;
                 attempt(*arrival, [&] { inject_agent(*arrival); });
               });
}

void ExecWatch::inject_agent(const Arrival& arrival) {
  const pid_t pid = arrival.task->tid();
  const bool is_program = held_.at(pid).is_program;
  const abi::Plan& plan = arrival.program->plan;
  const inject::AgentImage& agent = agents_->for_machine(plan.machine);
  const bool is_static = arrival.loader == nullptr;
  const bool loads_libraries = is_static && loads_libraries_itself(plan, arrival.path);

  std::vector<AddressSpace::Pending> pending;
  std::vector<inject::CodeSegment> segments;  // The program's first.
  for (const inject::MemoryArea& area : arrival.code) {
    const bool own = area.inode == arrival.inode;
    const PlannedModule* module = own ? arrival.program : arrival.loader;
    const auto segment = inject::segment_in(module->plan, area);
    if (!segment) continue;
    pending.push_back({*segment, {module, segment->module.bias, loads_libraries || !own}});
    segments.insert(own ? segments.begin() : segments.end(), *segment);
  }
  if (const PlannedModule* vdso = arrival.vdso_area ? vdsos_[plan.machine] : nullptr) {
    if (const auto segment =
            inject::segment_mapped_at(vdso->plan, arrival.vdso_area->range.begin, {})) {
      pending.push_back({*segment, {vdso, segment->module.bias}});
    }
  }
  const inject::Memory memory(pid);
  const RunAddress spare =
      inject::spare_code(memory, segments, inject::memory_areas(pid), agent.head().bootstrap.size);

  std::optional<Refusal> untimed = why_not_to_redirect(plan);
  std::optional<inject::StaticTables> tables;
  if (!untimed && is_static && !segments.empty() && hides_its_unwinder(plan, arrival.path)) {
    try {
      tables.emplace(pid, memory, segments.front().module, agent);
    } catch (const Error& error) {
      untimed = {fmt::format("it is static and stripped, and {}", error.what()),
                 "record the unstripped program"};
    }
  }
  if (untimed) note_untimed(*catalog_, layers_, arrival.path, *untimed);

  const auto space = spaces_->add(pid, std::string(file_name(arrival.path)),
                                  is_program ? kLargestRing : kRingAfterExec);
  const auto status = inject::thread_status(pid);
  space->nested = status && status->nested;
  space->layout.image = &agent;
  space->layout.may_redirect = !untimed;
  space->layout.program = arrival.program->id;
  space->pending = std::move(pending);
  space->layout.static_tables = tables;
  space->first_sites = first_sites_for(plan, is_program);
  inject::divert_to_agent(pid, space->memory, agent, spare, space->first_segment,
                          tables ? std::optional(tables->agent()) : std::nullopt);
  arrival.task->enter_space(space);
  let_go(arrival, std::nullopt);
}

void ExecWatch::attempt(const Arrival& arrival, const std::function<void()>& step) {
  if (!holds(arrival.task->tid())) return;  // It has been killed.
  try {
    step();
  } catch (const Error& error) {
    let_go(arrival, Refusal{error.what(), ""});
  }
}

void ExecWatch::let_go(const Arrival& arrival, const std::optional<Refusal>& refusal) {
  const pid_t pid = arrival.task->tid();
  if (refusal) {
    arrival.task->lacks_probes(
        {held_.at(pid).is_program ? "" : "the system calls of " + arrival.path, refusal->reason});
  }
  if (held_.at(pid).is_program) {
    std::exchange(on_settled_, nullptr)(refusal);
  } else if (refusal && (layers_.has(Layer::kUser) || layers_.has(Layer::kLibrary))) {
    catalog_->gap("the functions of " + arrival.path, refusal->reason, refusal->remedy);
  }
  if (refusal) arrival.task->resume(clock_->now());
  held_.erase(pid);
  inject::release(pid);
}

}  // namespace sonde::capture
