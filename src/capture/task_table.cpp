#include "capture/task_table.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/thrift.h"

namespace sonde::capture {
namespace {

using kernel::Kind;

// Large chunks compress best, but every busy thread holds one.
constexpr size_t kLargestChunk = on_host_or_board(128 << 10, 16 << 10);
constexpr size_t kSmallestChunk = 4 << 10;
constexpr size_t kEventsInAllChunks = on_host_or_board(2 << 20, 128 << 10);

}  // namespace

TaskTable::TaskTable(trace::Writer& writer, Catalog& catalog, kernel::Session& session,
                     LayerSet layers, const Clock& clock)
    : streams_{writer,
               catalog,
               *this,
               kLargestChunk,
               clock.grain(),
               {&clock, session.kernel().recorded || session.watches_all_syscalls()},
               layers.has(Layer::kSyscall) && !session.watches_all_syscalls()},
      session_(&session),
      clock_(&clock),
      layers_(layers) {}

std::shared_ptr<Task> TaskTable::find(pid_t tid) const {
  const auto found = tasks_.find(tid);
  return found == tasks_.end() ? nullptr : found->second;
}

std::shared_ptr<Task> TaskTable::get(pid_t pid, pid_t tid, Ticks time) {
  if (auto task = find(tid)) return task;
  const auto leader = find(pid);
  auto task = add({.pid = static_cast<uint32_t>(pid),
                   .tid = static_cast<uint32_t>(tid),
                   .process_name = leader == nullptr ? "" : leader->identity().process_name},
                  time);
  read_name(*task);
  if (Task* sibling = leader != nullptr ? leader.get() : thread_of(pid, tid)) {
    task->flow().files().share(sibling->flow().files());
  }
  return task;
}

// The first thread of a process may end before the others.
Task* TaskTable::thread_of(pid_t pid, pid_t except) const {
  if (pid == except) return nullptr;
  const auto found = std::ranges::find_if(tasks_, [&](const auto& entry) {
    return entry.first != except && entry.second->identity().pid == static_cast<uint32_t>(pid);
  });
  return found == tasks_.end() ? nullptr : found->second.get();
}

std::shared_ptr<Task> TaskTable::add(trace::Thread identity, Ticks time) {
  const auto tid = static_cast<pid_t>(identity.tid);
  if (const auto dead = find(tid)) end(*dead, time);  // Its death was lost.
  identity.id = next_id_++;
  return tasks_[tid] = std::make_shared<Task>(streams_, std::move(identity), time);
}

void TaskTable::dispatch(const kernel::Event& event, Ticks time) {
  if (event.kind == Kind::kLost) {
    streams_.catalog.lost(Layer::kKernel, event.value, time);
    for (const auto& [tid, task] : tasks_) task->flow().handle(event, time);
    return;
  }
  if (current_ == nullptr || current_->identity().tid != event.tid) {
    const auto pid = static_cast<pid_t>(event.pid);
    if (event.tid == event.pid && find(pid) == nullptr) {
      const auto heir = std::ranges::find_if(tasks_, [&](const auto& entry) {
        return entry.second->identity().pid == event.pid && entry.second->exec_is_expected;
      });
      if (heir != tasks_.end()) take_over(heir->second, pid);
    }
    current_ = get(pid, static_cast<pid_t>(event.tid), time).get();
  }
  Task& task = *current_;
  if (event.kind == Kind::kSyscallEnter || event.kind == Kind::kFaultBegin)
    notice_failed_start(task, event, time);
  task.handle(event, time);
  if (event.kind == Kind::kBirth) note_birth(task, event, time);
  if (event.kind == Kind::kRename) task.rename(*event.text);
  if (event.kind == Kind::kExec) note_exec(task, *event.text, time);
  if (event.kind == Kind::kDeath) end(task, time);
}

void TaskTable::note_birth(Task& parent, const kernel::Event& event, Ticks time) {
  const bool is_thread = event.other_pid == event.pid;
  const trace::Thread& known = parent.identity();
  const auto child = add({.pid = event.other_pid,
                          .tid = event.other_tid,
                          .name = known.name,
                          .process_name = is_thread ? known.process_name : known.name},
                         time);
  child->flow().inherit(parent.flow(), event);
  child->is_watched = parent.is_watched;
  child->enter_space(parent.space());  // A forked child too, until it has checked in.
  if (const Fork* fork = parent.last_fork(); fork != nullptr && !is_thread)
    child->inherit(*fork, time);
}

void TaskTable::note_exec(Task& task, const std::string& name, Ticks time) {
  task.rename(name);
  task.start_anew(time);
  if (std::exchange(task.exec_is_expected, false) || !expects_agents_) return;
  streams_.catalog.gap(fmt::format("the functions of {}", name),
                       "it was started by a process that sonde could not enter",
                       "record it on its own");
}

// The agent ends the pause that began at the exec. If the program runs and it has not, it never
// will.
void TaskTable::notice_failed_start(Task& task, const kernel::Event& event, Ticks time) {
  const AddressSpace* space = task.space().get();
  if (space == nullptr || space->connected) return;
  const bool in_program = std::ranges::any_of(
      space->pending,
      [&](const AddressSpace::Pending& each) { return each.segment.range.contains(event.ip); });
  if (!in_program) return;
  task.resume(time);
  task.lacks_probes({});
}

std::shared_ptr<Task> TaskTable::after_exec(pid_t pid, pid_t former, Ticks time) {
  if (const auto heir = find(former); heir != nullptr && former != pid) {
    if (const auto leader = find(pid)) end(*leader, time);
    take_over(heir, pid);
  }
  auto task = get(pid, pid, time);
  task->start_anew(time);
  task->exec_is_expected = false;
  if (!session_->follows_threads()) read_name(*task);
  return task;
}

void TaskTable::take_over(const std::shared_ptr<Task>& task, pid_t pid) {
  trace::Thread identity = task->identity();
  auto entry = tasks_.extract(task->tid());
  entry.key() = pid;
  identity.tid = pid;
  tasks_.insert(std::move(entry)).position->second->update(identity);
}

void TaskTable::read_name(Task& task) {
  if (const auto status = inject::thread_status(task.tid())) task.rename(status->name);
}

double TaskTable::advance_all(Ticks limit) {
  streams_.chunk_events =
      std::clamp(kEventsInAllChunks / (tasks_.size() + 1), kSmallestChunk, kLargestChunk);
  const bool reads_names = turns_to_read_names_ > 0 && !session_->follows_threads();
  if (reads_names) --turns_to_read_names_;
  double fullest = 0;
  std::vector<Task*> gone;
  for (const auto& [tid, task] : tasks_) {
    if (const Ring* ring = task->ring()) {
      task->advance(limit);
      fullest = std::max(fullest, static_cast<double>(ring->position() - task->polled_position) /
                                      static_cast<double>(ring->size()));
      task->polled_position = ring->position();
    }
    if (reads_names) read_name(*task);
    if (task->has_said_goodbye() && !session_->follows_threads()) gone.push_back(task.get());
  }
  for (Task* task : gone) end(*task, limit);
  return fullest;
}

// A task that is brought up may come here itself, for an earlier time.
void TaskTable::catch_up(Ticks time) {
  const auto later = [](const Turn& a, const Turn& b) { return a.time > b.time; };
  if (!turns_) {
    turns_.emplace();
    for (const auto& [tid, task] : tasks_) {
      if (const auto next = task->next_time()) turns_->push_back({*next, task});
    }
    std::ranges::make_heap(*turns_, later);
  }
  std::vector<Turn>& turns = *turns_;
  while (!turns.empty() && turns.front().time < time) {
    std::ranges::pop_heap(turns, later);
    Turn turn = std::move(turns.back());
    turns.pop_back();
    turn.task->advance(time);
    if (const auto next = turn.task->next_time()) {
      turns.push_back({std::max(*next, time), std::move(turn.task)});
      std::ranges::push_heap(turns, later);
    }
  }
}

void TaskTable::flush_all() {
  for (const auto& [tid, task] : tasks_) {
    if (!session_->follows_threads()) read_name(*task);
    task->flush();
  }
}

void TaskTable::end(Task& task, Ticks time) {
  task.drain_all(time);
  // Without the kernel's events, we may hear of an end long after it.
  task.end(session_->follows_threads() ? time : task.exit_time().value_or(time));
  if (current_ == &task) current_ = nullptr;
  tasks_.erase(task.tid());
}

void TaskTable::end_all(Ticks time) {
  for (const auto& [tid, task] : tasks_) task->advance(time);
  for (const auto& [tid, task] : tasks_) task->end(time);
  current_ = nullptr;
  turns_.reset();
  tasks_.clear();
}

const Layout* TaskTable::layout_of(uint32_t pid) const {
  const Task* task = current_ != nullptr && current_->identity().pid == pid
                         ? current_
                         : find(static_cast<pid_t>(pid)).get();
  return task == nullptr || task->space() == nullptr ? nullptr : &task->space()->layout;
}

trace::SiteId TaskTable::site(Layer layer, std::string_view name, bool instant, uint32_t pid,
                              std::optional<RunAddress> instruction) {
  const Layout* layout = instruction ? layout_of(pid) : nullptr;
  return streams_.catalog.named_site(
      layer, name, instant, layout != nullptr ? layout->locate(*instruction) : std::nullopt);
}

bool TaskTable::locates_faults(uint32_t /*pid*/) {
  return !layers_.has(Layer::kUser) && !layers_.has(Layer::kLibrary);
}

bool TaskTable::is_tracer(uint32_t pid, RunAddress address) {
  const Layout* layout = layout_of(pid);
  return layout != nullptr && layout->tracer.find(address) != nullptr;
}

bool TaskTable::is_agent(uint32_t pid, RunAddress address) {
  const Layout* layout = layout_of(pid);
  if (layout == nullptr) return current_ != nullptr && current_->lost_agent.contains(address);
  const auto* memory = layout->tracer.find(address);
  return memory != nullptr && !memory->value;
}

bool TaskTable::may_have_closed(const kernel::Event& call, int descriptor, uint64_t since_ns) {
  if (!call.probed) return session_->may_have_closed(call.pid, descriptor, since_ns);
  const auto task = find(static_cast<pid_t>(call.tid));
  return task == nullptr || task->space() == nullptr || task->is_watched ||
         task->space()->syscalls.may_have_closed(descriptor);
}

uint32_t TaskTable::syscall_mode(const Layout& layout) {
  using Board = abi::SyscallBoard;
  if (!layers_.has(Layer::kSyscall) || session_->watches_all_syscalls()) return 0;
  return Board::kRecord | (layout.may_redirect ? 0 : uint32_t{Board::kSpareUnwinders});
}

void TaskTable::watch_syscalls(Task& task, const Unprobed& what) {
  if (!layers_.has(Layer::kSyscall) || session_->watches_all_syscalls() || task.is_watched) return;
  const uint32_t pid = task.identity().pid;
  const kernel::Coverage& coverage =
      session_->watch_syscalls(static_cast<pid_t>(pid), what.from_exec);
  if (coverage.recorded && !what.from_exec) {
    for (const auto& [tid, each] : tasks_) each->is_watched |= each->identity().pid == pid;
  }
  if (what.calls.empty()) return;
  if (coverage.recorded) {
    streams_.catalog.note(
        {trace::Note::Weight::kAside,
         fmt::format("tracepoints recorded {}, and slowed each call of that process", what.calls),
         what.reason});
  } else {
    streams_.catalog.gap(what.calls + " may be missing",
                         fmt::format("{}, and {}", what.reason, coverage.reason), coverage.remedy);
  }
}

}  // namespace sonde::capture
