// Finds the other party of each wait: who woke a thread, and who took its CPU.
//
// That party may be any task or interrupt on the machine, so whole CPUs must be watched. Their
// records are only overheard: they have rings of their own, where they cannot crowd out the
// program's, and they leave here only as a detail of a traced thread's event.
#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "kernel/event.h"

namespace sonde::kernel {

class Parties {
 public:
  explicit Parties(size_t cpus);

  // Events come in time order. Within a batch, `out` must only grow: an interrupt turns out to be
  // the tracer's only after it has begun.
  void begin_batch();
  // Appends the event if it is a traced thread's.
  void take(Event&& event, size_t cpu, std::vector<Event>& out);
  void overhear(const Event& event, size_t cpu, std::vector<Event>& out);

 private:
  using Name = std::shared_ptr<const std::string>;
  struct Party {
    uint32_t tid = 0;
    Name name;
    uint64_t time_ns = 0;
  };
  struct Thread {
    uint32_t pid = 0;
    Name name;
    uint64_t blocked_ns = 0;  // 0 unless it is blocked.
    Party waker;
    std::optional<size_t> displaced_from;  // The CPU that the tracer has taken from it.
  };
  struct Cpu {
    const char* interrupt = nullptr;
    const char* softirq = nullptr;
    Event last_switch;
    uint32_t displaced = 0;  // The thread that the tracer runs in place of.
    uint32_t just_woken = 0;
    // In `out`: the latest interrupt's beginning, while nothing else has followed its end.
    std::optional<size_t> vector;
    bool vector_woke_others = false;
  };

  Thread* find(const Event& event);
  bool follow(Event& event, size_t index, std::vector<Event>& out);
  bool note_wakeup(const Event& event, Cpu& cpu, std::vector<Event>& out);
  void note_preemption(Event& event, size_t index, std::vector<Event>& out);
  void note_running(Event& event);
  void note_switch(const Event& event, size_t index, std::vector<Event>& out);
  bool note_waker(const Event& event, const Cpu& cpu);
  Party waker_of(const Event& event, const Cpu& cpu);
  Name name_of_stranger(uint32_t tid, uint64_t time_ns);
  Name shared(const char* name);

  std::vector<Cpu> cpus_;
  std::unordered_map<uint32_t, Thread> threads_;
  std::array<Party, 256> strangers_;  // Recent wakers, and threads that have just ended.
  std::unordered_map<const char*, Name> interrupt_names_;
  bool proc_is_ours_;  // It may show another PID namespace.
};

}  // namespace sonde::kernel
