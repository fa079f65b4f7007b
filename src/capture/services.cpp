#include "capture/services.h"

#include <algorithm>
#include <atomic>
#include <bit>
#include <csignal>

#include "base/error.h"
#include "capture/ring_sizes.h"
#include "inject/seccomp.h"

namespace sonde::capture {
namespace {

using abi::Ask;
using Order = abi::Order::Kind;

constexpr uint64_t kSlack = 1 << 20;  // In ticks.

bool is_from_child(const Request& request) {
  return request.ask == Ask::kForked || (request.ask == Ask::kRing && request.values[0] != 0);
}

bool is_from_new_thread(const Request& request) {
  return request.ask == Ask::kRing && !is_from_child(request) &&
         request.task->tid() != request.space->pid;
}

bool has_mailbox(pid_t tid, const AddressSpace& space) {
  const auto mailbox = static_cast<uint64_t>(space.first_segment.id());
  return inject::has_segment(tid,
                             [&](const inject::MemoryArea& area) { return area.inode == mailbox; });
}

// Which thread in a nested PID namespace it is: only the right one has this mailbox.
std::optional<pid_t> translate(const Request& request, const TaskTable& tasks) {
  for (const pid_t tid : inject::nested_threads_called(request.own_tid)) {
    const auto known = tasks.find(tid);  // A parent may go by the same number in its own namespace.
    if ((known == nullptr || known->own_tid == 0) && has_mailbox(tid, *request.space)) return tid;
  }
  return std::nullopt;
}

Unprobed unprobed_of(const Request& request) {
  const std::string& name = request.space->name;
  switch (static_cast<abi::Unprobed>(request.values[0])) {
    case abi::Unprobed::kOwnCode:
      return {fmt::format("the system calls of code that {} made or mapped itself", name),
              "such code, as a JIT's, has no probes"};
    case abi::Unprobed::kSignalReturns:
      return {fmt::format("the returns from some signal handlers of {}", name),
              "it has very many handlers, or sets one without the C library"};
    default:
      return {};
  }
}

// With no ring, a thread cannot tell when it is back.
void see_off(const Request& request, Ticks now) {
  if (!request.is_over() || request.task == nullptr || request.task->ring() != nullptr) return;
  request.task->resume(now);
}

}  // namespace

void Services::collect(const Clock& clock) {
  const auto enqueue = [&](const RequestPointer& request) {
    // The turn's own reading will not do: we may have been off the CPU for long since then.
    request->since = std::min(request->since, clock.now() + kSlack);
    waiting_.push_back(request);
  };
  for (const std::shared_ptr<AddressSpace>& space : spaces_->all()) {
    if (std::atomic_ref(space->mailbox().is_crowded).load() != 0) clear_desks_of_the_dead(*space);
    space->spares.collect(space->mailbox(), [&](SharedRing* ring, const abi::SpareRing& signature) {
      enqueue(std::make_shared<Request>(space, ring, signature));
    });
    for (uint32_t word = 0; word < abi::kDesks / 32; ++word) {
      const std::atomic_ref asked(space->mailbox().asked[word]);
      if (asked.load() == 0) continue;
      for (uint32_t bits = asked.exchange(0); bits != 0; bits &= bits - 1) {
        const uint32_t desk = word * 32 + std::countr_zero(bits);
        auto request = std::make_shared<Request>(space, desk);
        RequestPointer& seated = at_desks_[{space.get(), desk}];
        if (request->ask == Ask::kResults) {
          if (seated != nullptr) returned_.push_back(seated);
          continue;
        }
        if (seated != nullptr) seated->abandon();
        enqueue(seated = request);
      }
    }
  }
  std::ranges::stable_sort(waiting_, {}, &Request::since);
}

void Services::clear_desks_of_the_dead(const AddressSpace& space) {
  abi::Mailbox& mailbox = space.mailbox();
  std::atomic_ref(mailbox.is_crowded).store(0);
  for (uint32_t desk = 0; desk < abi::kDesks; ++desk) {
    const std::atomic_ref owner(mailbox.desks[desk].tid);
    int32_t tid = owner.load();
    if (tid <= 0 || std::ranges::find(space.tasks, tid, &Task::own_tid) != space.tasks.end())
      continue;
    if (space.nested ? !inject::nested_threads_called(tid).empty()
                     : kill(tid, 0) == 0 || errno != ESRCH)
      continue;
    if (const RequestPointer& seated = at_desks_[{&space, desk}];
        seated != nullptr && seated->own_tid == tid)
      seated->abandon();
    std::atomic_ref(mailbox.asked[desk / 32]).fetch_and(~(1U << desk % 32));
    owner.compare_exchange_strong(tid, 0);
  }
}

void Services::admit_next(Ticks time) {
  for (; admitted_ < waiting_.size() && waiting_[admitted_]->since < time; ++admitted_) {
    Request& request = *waiting_[admitted_];
    AddressSpace& space = *request.space;
    try {
      request.task = identify(request);
    } catch (const Error&) {  // It has been killed.
      request.task = nullptr;
    }
    if (request.task == nullptr) {
      if (request.spare != nullptr) std::atomic_ref(space.mailbox().troubles) |= abi::kNoRing;
      continue;
    }
    request.task->enter_space(request.space);
    if (request.ask != Ask::kForked) request.task->own_tid = request.own_tid;
    if (is_from_child(request)) {
      for (Task* task : space.tasks) task->advance(request.since);
      if (const auto fork = space.forks.find(request.values[0]); fork != space.forks.end()) {
        request.task->inherit(fork->second, request.since);
        fork->second.guest = request.task;
      }
    }
    if (is_from_new_thread(request)) ++space.threads_started;
    request.task->pause(request.since);
    if (request.spare != nullptr) {
      request.task->drain_all(request.since);  // It may have changed its thread pointer.
      request.task->release_rings();
      request.task->use_ring(request.spare);
    }
  }
}

// We open the memory of a thread that asks, and may stop it. So it must be shown to be one of ours.
std::shared_ptr<Task> Services::identify(const Request& request) {
  const AddressSpace& space = *request.space;
  if (request.ask == Ask::kStart) return space.connected ? nullptr : tasks_->find(space.pid);
  const bool is_new = request.ask == Ask::kRing || request.ask == Ask::kForked;
  std::optional<pid_t> tid = request.own_tid;
  if (space.nested || !is_new) {
    const auto known = std::ranges::find(space.tasks, request.own_tid, &Task::own_tid);
    if (known != space.tasks.end() && !is_from_child(request)) return tasks_->find((*known)->tid());
    if (!is_new) return nullptr;
  }
  if (space.nested || request.values[1] != 0) tid = translate(request, *tasks_);
  if (!tid) return nullptr;
  if (auto task = tasks_->find(*tid)) return task->space() == request.space ? task : nullptr;
  const auto status = inject::thread_status(*tid);
  // A thread that did not wait for us may be gone.
  if (!status && request.spare != nullptr && *tid > 0)
    return tasks_->get(space.pid, *tid, request.since);
  if (!status ||
      !(status->pid == space.pid || inject::is_our_descendant(*tid) || has_mailbox(*tid, space)))
    return nullptr;
  return tasks_->get(status->pid, *tid, request.since);
}

void Services::answer(Ticks now) {
  const auto admitted = static_cast<ptrdiff_t>(std::exchange(admitted_, 0));
  std::vector<RequestPointer> requests;
  if (!tasks_->holds_back()) requests.swap(held_);
  requests.insert(requests.end(), waiting_.begin(), waiting_.begin() + admitted);
  waiting_.erase(waiting_.begin(), waiting_.begin() + admitted);
  for (const RequestPointer& request : requests) {
    if (request->spare != nullptr) continue;
    if (request->task == nullptr || request->task->space() != request->space) {
      request->finish(false);
      continue;
    }
    if (request->ask == Ask::kRingFull && tasks_->holds_back()) {
      held_.push_back(request);
      continue;
    }
    request->task->drain_all(now);
    guard(request, [&] { serve(request); });
    see_off(*request, now);
  }
  for (const RequestPointer& request : std::exchange(returned_, {})) {
    guard(request, [&] { request->go_on(); });
    see_off(*request, now);
  }
  for (const std::shared_ptr<AddressSpace>& space : spaces_->all()) rings_.offer_spares(*space);
}

void Services::guard(const RequestPointer& request, const std::function<void()>& step) {
  try {
    step();
  } catch (const Error& error) {
    if (!request->task->has_ended()) {
      catalog_->gap("some calls of " + request->space->name, error.what(), "");
    }
    request->finish(false);
  }
}

void Services::forget(const AddressSpace& space) {
  const auto first = at_desks_.lower_bound({&space, 0});
  const auto last = at_desks_.lower_bound({&space, abi::kDesks});
  for (auto seat = first; seat != last; ++seat) {
    if (seat->second != nullptr) seat->second->abandon();
  }
  at_desks_.erase(first, last);
}

void Services::serve(const RequestPointer& request) {
  Task& task = *request->task;
  switch (request->ask) {
    case Ask::kStart:
      return start(request);
    case Ask::kRing:
      task.release_rings();  // It has changed its thread pointer.
      return is_from_new_thread(*request) ? rings_.welcome_thread(request)
                                          : rings_.give(request, kRingAfterFork);
    case Ask::kRingFull:
      return rings_.enlarge(request);
    case Ask::kForked:
      return welcome_child(request);
    case Ask::kMapped:
      return loader_->load_mapped(request);
    case Ask::kCodeDropped:
      return loader_->patch_again(*request);
    case Ask::kExec:
      return execs_->expect(request);
    case Ask::kExecFailed:
      return execs_->cancel(request);
    case Ask::kCopy:
      return copy(*request);
    case Ask::kLockAll:
      return lock_all(*request);
    case Ask::kFilter:
      return judge_filter(*request);
    case Ask::kUnprobed:
      task.lacks_probes(unprobed_of(*request));
      return request->finish(true);
    default:
      return request->finish(false);
  }
}

void Services::start(const RequestPointer& request) {
  AddressSpace& space = *request->space;
  const RunAddress agent{request->values[0]};
  space.layout.agent = agent;
  space.layout.tracer.add({agent, agent + space.layout.image->head().size}, std::nullopt);
  space.connect({request->values[1]});
  request->order(Order::kAddRegion, request->values[1],
                 request->values[1] + space.first_segment.size(), abi::kShared);
  // On some CPUs a signal handler returns into the vDSO.
  for (const inject::MemoryArea& area : inject::memory_areas(request->task->tid())) {
    if (area.path != "[vdso]" || !space.layout.may_redirect) continue;
    request->order(Order::kAddRegion, area.range.begin.value, area.range.end.value,
                   abi::kRedirectable);
  }
  for (const inject::Resident::Region& old : space.layout.left_behind) {
    if ((old.flags & abi::kStubs) != 0)
      space.layout.tracer.add({old.range.begin, old.range.end + old.range.size()}, std::nullopt);
  }
  request->order(Order::kReserveSites, space.first_sites);
  loader_->load_pending(request, [this, request] {
    request->space->layout.static_tables ? install_static_tables(request) : rings_.give(request, 0);
  });
}

void Services::install_static_tables(const RequestPointer& request) {
  Layout& layout = request->space->layout;
  const RunRange tables = layout.static_tables->tables();
  const RunRange stubs = layout.static_tables->stubs();
  request->order(Order::kPlaceStubs, stubs.begin.value, stubs.end.value);
  request->order(Order::kMapCode, tables.begin.value, tables.size());
  request->then([this, request, tables, &layout](uint64_t address) {
    if (address == 0) fail("its process could not map memory for unwind tables");
    const abi::ImageHead& agent = layout.image->head();
    std::vector<inject::StaticTables::Code> code{
        {{layout.agent, layout.agent + agent.code_size}, layout.agent + agent.unwind_index}};
    for (const auto& [end, area] : layout.tracer) {
      if (area.value)
        code.push_back({area.range, area.range.begin + area.value->planned->plan.unwind_index});
    }
    layout.static_tables->install(request->space->memory, code);
    layout.tracer.add(tables, std::nullopt);
    rings_.give(request, 0);
  });
}

void Services::welcome_child(const RequestPointer& request) {
  AddressSpace& parent = *request->space;
  // Its parent's other threads may have defined sites up to the moment of the fork.
  for (Task* task : parent.tasks) task->advance(request->since);
  auto fork = parent.forks.extract(request->values[0]);
  if (!fork) return request->finish(false);
  const pid_t pid = request->task->tid();
  const auto child = spaces_->add(pid, parent.name, kRingAfterFork);
  child->layout = std::move(fork.mapped().layout);
  child->fibers = std::move(fork.mapped().fibers);
  child->sites = parent.sites.first(request->values[2]);
  child->nested = parent.nested || request->values[1] != 0;
  request->task->enter_space(child);
  request->task->own_tid = request->own_tid;

  const inject::Segment& segment = child->first_segment;
  request->order(Order::kAttach, segment.id(), segment.offer_to(pid), segment.size());
  request->then([this, request, child, pid](uint64_t address) {
    if (address == 0 || child->first_segment.last_to_attach() != pid) {
      request->task->lacks_probes({});
      request->task->leave_space();
      const Layout& layout = child->layout;
      request->task->lost_agent = {layout.agent, layout.agent + layout.image->head().code_size};
      return request->finish(false);
    }
    child->connect({address});
    request->order(Order::kUseMailbox, address);
    rings_.give(request, 0);
  });
}

void Services::copy(Request& request) {
  constexpr uint64_t kPiece = 256 << 10;
  constexpr uint64_t kLargest = uint64_t{abi::kMostSites} * 64;
  const inject::Memory& memory = request.space->memory;
  const RunAddress from{request.values[0]};
  const RunAddress to{request.values[1]};
  const uint64_t size = std::min(request.values[2], kLargest);
  for (uint64_t done = 0; done < size; done += kPiece) {
    memory.write(to + done, memory.read_array<uint8_t>(from + done, std::min(kPiece, size - done)));
  }
  if (auto& tables = request.space->layout.static_tables; tables && tables->stubs().contains(to))
    tables->add_stubs(memory, to);
  request.finish(true);
}

// Locks the program's memory piece by piece, if without ours it is within the limit.
void Services::lock_all(Request& request) {
  const auto& tracer = request.space->layout.tracer;
  std::vector<RunRange> pieces;
  for (const inject::MemoryArea& area : inject::memory_areas(request.task->tid())) {
    if (area.path == "[vsyscall]" || area.path.starts_with("/SYSV00000000")) continue;
    RunAddress begin = area.range.begin;
    for (const auto& [end, ours] : tracer) {
      if (!ours.range.overlaps({begin, area.range.end})) continue;
      if (begin < ours.range.begin) pieces.push_back({begin, ours.range.begin});
      begin = end;
    }
    if (begin < area.range.end) pieces.push_back({begin, area.range.end});
  }
  uint64_t total = 0;
  for (const RunRange piece : pieces) total += piece.size();
  const bool fits = total <= request.values[0];
  if (fits) {
    for (const RunRange piece : pieces)
      request.order(Order::kLock, piece.begin.value, piece.end.value);
  }
  request.finish(fits);
}

void Services::judge_filter(Request& request) {
  const inject::Memory& memory = request.space->memory;
  // Libraries test for seccomp with a null filter.
  if (request.values[0] == 0) return request.finish(true);
  const inject::AgentImage& agent = *request.space->layout.image;
  std::vector<sock_filter> filter;
  try {
    filter = inject::read_filter(memory, agent.machine(), {request.values[0]});
  } catch (const Error&) {
    filter.clear();  // That admits nothing.
  }
  const bool stops_clock =
      agent.head().uses_kernel_clock != 0 && !inject::filter_admits_clock(filter, agent.machine());
  if (stops_clock || !inject::filter_admits_agent(filter, agent.machine())) {
    request.order(Order::kKeepQuiet, stops_clock ? 1 : 0);
    request.task->lacks_probes({});
  }
  request.finish(true);
}

}  // namespace sonde::capture
