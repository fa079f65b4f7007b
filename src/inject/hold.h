// Holds all threads of a running process still.
//
// If we die, the kernel lets them go as they are. So no thread is ever left with registers that
// need us: one that we use, or whose code is being changed, is pointed at the agent's way back,
// which takes its own registers from its stack.
#pragma once

#include <sys/types.h>

#include <chrono>
#include <functional>
#include <initializer_list>
#include <list>
#include <map>
#include <string_view>

#include "inject/held_thread.h"

namespace sonde::inject {

// Returns when one of our tracees may have stopped, and in any case soon.
using Idle = std::function<void()>;

class Hold {
 public:
  // Throws if that is refused, or a thread does not stop.
  Hold(pid_t pid, Machine machine, Idle idle);
  ~Hold() { release(); }
  Hold(const Hold&) = delete;
  Hold& operator=(const Hold&) = delete;

  [[nodiscard]] std::list<HeldThread>& threads() { return threads_; }
  [[nodiscard]] const Memory& memory() const { return memory_; }
  [[nodiscard]] Machine machine() const { return machine_; }
  [[nodiscard]] const Idle& idle() const { return idle_; }

  // Lets each thread for which `must_move` holds run for a moment, until there is none or the time
  // is up. Returns whether there is none.
  bool nudge(const std::function<bool(HeldThread&)>& must_move, Nanos patience);

  // Until settle(), a thread that we lose runs the agent's function before it goes on.
  void insure(RunAddress way_back, RunAddress function);
  void settle();
  void release();

 private:
  void stop(pid_t tid);
  void gather();
  bool take_stop(pid_t tid, const std::optional<BlockedCall>& seen);

  pid_t pid_;
  Machine machine_;
  Idle idle_;
  Memory memory_;
  std::list<HeldThread> threads_;
  std::map<pid_t, std::optional<BlockedCall>> stopping_;
};

// Runs code on one of a Hold's threads, with its signals blocked.
class Loan {
 public:
  Loan(Hold& hold, HeldThread& thread);
  ~Loan();
  Loan(const Loan&) = delete;
  Loan& operator=(const Loan&) = delete;

  // `way_back` is wherever the process has a copy of abi::Errands::way_back. A call that fails
  // gives minus its errno.
  int64_t system_call(RunRange way_back, std::string_view name,
                      std::initializer_list<uint64_t> arguments);
  void call(RunRange way_back, RunAddress function);

  [[nodiscard]] pid_t tid() const { return thread_.tid(); }
  // A word below the thread's stack, for a system call to write to.
  [[nodiscard]] RunAddress scratch() const;

 private:
  int64_t run(const Registers& registers, RunRange way_back);
  int await_stop();

  Hold& hold_;
  HeldThread& thread_;
  std::vector<uint8_t> fragile_registers_;
  bool has_run_ = false;
};

}  // namespace sonde::inject
