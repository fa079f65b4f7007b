#include "kernel/parties.h"

#include <unistd.h>

#include <algorithm>
#include <string_view>
#include <utility>

#include "base/file.h"

namespace sonde::kernel {
namespace {

// The steps of one act of the kernel, such as a switch, lie closer together than this.
constexpr uint64_t kOneActNs = 200'000;
constexpr uint64_t kNameLifeNs = 100'000'000;

bool delivers_wakeups(std::string_view interrupt) {
  return interrupt == "irq:reschedule" || interrupt == "irq:call_function_single" ||
         interrupt == "irq:IPI";
}

bool ends_in(const Event& overheard, const Event& notice) {
  return overheard.tid == notice.tid && overheard.time_ns + kOneActNs >= notice.time_ns;
}

bool proc_is_ours() {
  std::array<char, 16> self = {};
  return readlink("/proc/self", self.data(), self.size() - 1) > 0 &&
         std::to_string(getpid()) == self.data();
}

}  // namespace

Parties::Parties(size_t cpus) : cpus_(cpus), proc_is_ours_(proc_is_ours()) {}

void Parties::begin_batch() {
  for (Cpu& cpu : cpus_) cpu.vector.reset();
}

Parties::Thread* Parties::find(const Event& event) {
  const auto found = threads_.find(event.tid);
  return found != threads_.end() && found->second.pid == event.pid ? &found->second : nullptr;
}

void Parties::take(Event&& event, size_t cpu, std::vector<Event>& out) {
  if (event.reach == Reach::kWholeCpu && find(event) == nullptr) return;
  if (!follow(event, cpu, out)) return;
  Cpu& state = cpus_[cpu];
  const bool is_vector = event.family == Family::kVector;
  if (event.kind == Kind::kBegin && is_vector) {
    state.vector = out.size();
    state.vector_woke_others = false;
  } else if (event.kind != Kind::kEnd || !is_vector) {
    state.vector.reset();
  }
  out.push_back(std::move(event));
}

bool Parties::follow(Event& event, size_t index, std::vector<Event>& out) {
  Cpu& cpu = cpus_[index];
  const uint32_t just_woken = std::exchange(cpu.just_woken, 0);
  // Before Linux 4.17, only the tracepoint tells a preemption from a sleep.
  if (event.kind == Kind::kBlocked && cpu.last_switch.value != 0 &&
      ends_in(cpu.last_switch, event)) {
    event.kind = Kind::kPreempted;
  }
  switch (event.kind) {
    case Kind::kExec:
      threads_[event.tid] = {event.pid, event.text};
      return true;
    case Kind::kRename:
      if (Thread* thread = find(event)) thread->name = event.text;
      return true;
    case Kind::kBirth: {
      const Thread* parent = find(event);
      threads_[event.other_tid] = {event.other_pid, parent != nullptr ? parent->name : nullptr};
      return true;
    }
    case Kind::kDeath:  // It has yet to wake whoever waits for that.
      if (const Thread* thread = find(event)) {
        strangers_[event.tid % strangers_.size()] = {event.tid, thread->name, event.time_ns};
      }
      threads_.erase(event.tid);
      return true;
    case Kind::kLost:
      for (auto& [tid, thread] : threads_) thread = {thread.pid, thread.name};
      return true;
    case Kind::kBlocked:
      if (Thread* thread = find(event)) thread->blocked_ns = event.time_ns;
      return true;
    case Kind::kPreempted:
      note_preemption(event, index, out);
      return true;
    case Kind::kRunning:
      note_running(event);
      return true;
    case Kind::kWakeup:
      if (!note_wakeup(event, cpu, out)) return false;
      // Some kernels also give it to the sleeper's events, so it comes twice if both are traced.
      if (just_woken != 0 && just_woken == event.other_tid) return false;
      cpu.just_woken = event.other_tid;
      return true;
    case Kind::kPoint:  // The user's tracepoint may be given to the thread that it is about, too.
      return !event.text || find(event) != nullptr;
    default:
      return true;
  }
}

// Returns whether it is to be shown in the waker. A hardware interrupt's wake-ups have nothing to
// do with the thread that it happens to hit. Those of a softirq may, as when it delivers what the
// thread has sent, and they lie under that softirq.
bool Parties::note_wakeup(const Event& event, Cpu& cpu, std::vector<Event>& out) {
  const bool wakes_tracer = !note_waker(event, cpu) && event.of_tracer;
  if (find(event) == nullptr) return false;
  if (event.context != Context::kInterrupt) return !wakes_tracer;
  if (cpu.vector && out[*cpu.vector].name == cpu.interrupt) {
    cpu.vector_woke_others |= !wakes_tracer;
    out[*cpu.vector].of_tracer = !cpu.vector_woke_others;
  }
  return false;
}

// Returns whether the sleeper is traced.
bool Parties::note_waker(const Event& event, const Cpu& cpu) {
  const auto sleeper = threads_.find(event.other_tid);
  if (sleeper == threads_.end()) return false;
  sleeper->second.waker = waker_of(event, cpu);
  return true;
}

Parties::Party Parties::waker_of(const Event& event, const Cpu& cpu) {
  if (event.context == Context::kInterrupt) {
    return {0, shared(cpu.interrupt != nullptr ? cpu.interrupt : "irq:other"), event.time_ns};
  }
  if (event.context == Context::kSoftirq) {
    return {0, shared(cpu.softirq != nullptr ? cpu.softirq : "softirq:other"), event.time_ns};
  }
  if (event.tid == 0 || event.tid == kReapedTid) return {0, nullptr, event.time_ns};
  const Thread* thread = find(event);
  return {event.tid, thread != nullptr ? thread->name : name_of_stranger(event.tid, event.time_ns),
          event.time_ns};
}

// The latest wake-up is the one that counts: an earlier one came before the thread had gone to
// sleep. Even this one can be older than the sleep, if it caught the thread on its way there.
void Parties::note_running(Event& event) {
  Thread& thread = threads_[event.tid];  // Its birth may have been lost.
  const Party& waker = thread.waker;
  if (thread.blocked_ns != 0 && waker.time_ns + kOneActNs > thread.blocked_ns) {
    const uint64_t ready_ns = std::max(waker.time_ns, thread.blocked_ns);
    event.other_tid = waker.tid;
    event.text = waker.name;
    event.value = event.time_ns > ready_ns ? event.time_ns - ready_ns : 1;
  }
  thread = {event.pid, std::move(thread.name)};
}

void Parties::note_preemption(Event& event, size_t index, std::vector<Event>& out) {
  Cpu& cpu = cpus_[index];
  const Event next = std::exchange(cpu.last_switch, {});
  if (!ends_in(next, event)) return;
  event.other_tid = next.other_tid;
  event.text = next.text;
  event.of_tracer = next.of_tracer && !threads_.contains(next.other_tid);
  if (!event.of_tracer) return;
  cpu.displaced = event.tid;
  if (Thread* thread = find(event)) thread->displaced_from = index;
  if (!cpu.vector) return;
  Event& interrupt = out[*cpu.vector];
  if (delivers_wakeups(interrupt.name) && interrupt.time_ns + kOneActNs > event.time_ns) {
    interrupt.of_tracer = true;
  }
}

void Parties::overhear(const Event& event, size_t cpu, std::vector<Event>& out) {
  Cpu& state = cpus_[cpu];
  if (event.kind == Kind::kSwitch) {
    note_switch(event, cpu, out);
  } else if (event.kind == Kind::kWakeup) {
    note_waker(event, state);
  } else if (event.kind == Kind::kLost) {
    state = {};
  } else if (event.family == Family::kSoftirq) {
    state.softirq = event.name;
  } else {
    state.interrupt = event.kind == Kind::kBegin ? event.name : nullptr;
  }
}

// If the tracer passes the CPU on to a third task, the rest of the wait is an ordinary preemption.
void Parties::note_switch(const Event& event, size_t index, std::vector<Event>& out) {
  Cpu& cpu = cpus_[index];
  cpu.last_switch = find(event) != nullptr ? event : Event{};
  if (cpu.displaced == 0 || event.of_tracer) return;
  const auto waiting = threads_.find(std::exchange(cpu.displaced, 0));
  if (waiting == threads_.end() || waiting->second.displaced_from != index) return;
  if (!event.text || event.other_tid == waiting->first) return;
  out.push_back({.time_ns = event.time_ns,
                 .pid = waiting->second.pid,
                 .tid = waiting->first,
                 .kind = Kind::kPreempted,
                 .other_tid = event.other_tid,
                 .text = event.text});
}

Parties::Name Parties::name_of_stranger(uint32_t tid, uint64_t time_ns) {
  Party& known = strangers_[tid % strangers_.size()];
  if (known.tid == tid && time_ns < known.time_ns + kNameLifeNs) return known.name;
  known = {tid, nullptr, time_ns};
  if (!proc_is_ours_) return nullptr;
  if (auto name = read_file("/proc/" + std::to_string(tid) + "/comm"); name && !name->empty()) {
    name->pop_back();
    known.name = std::make_shared<const std::string>(std::move(*name));
  }
  return known.name;
}

Parties::Name Parties::shared(const char* name) {
  Name& known = interrupt_names_[name];
  if (!known) known = std::make_shared<const std::string>(name);
  return known;
}

}  // namespace sonde::kernel
