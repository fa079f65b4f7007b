// One thread of a running process, which ptrace has stopped wherever it was.
//
// A thread that was blocked must not notice. Wherever it can, it keeps the registers that the
// kernel gave it, so that the kernel itself restarts its call, or fails it if a signal has come.
// Only a thread that must go on elsewhere is made *plain*: put before the instruction, to run it
// again.
#pragma once

#include <sys/types.h>

#include <array>
#include <optional>

#include "inject/procfs.h"
#include "inject/registers.h"
#include "inject/thread_abi.h"

namespace sonde::inject {

struct BlockedCall {
  int32_t number = 0;
  std::array<uint64_t, 6> arguments{};
  RunAddress sp;
  RunAddress next;  // The instruction after it.
};

// What /proc shows of a thread that has not been stopped yet.
std::optional<BlockedCall> blocked_call(pid_t tid);

class HeldThread {
 public:
  // For a thread that has just stopped. `seen` is from just before it was told to.
  HeldThread(pid_t tid, Machine machine, const std::optional<BlockedCall>& seen);

  [[nodiscard]] pid_t tid() const { return tid_; }
  [[nodiscard]] const ThreadAbi& abi() const { return thread_abi(machine_); }
  [[nodiscard]] const Registers& plain() const { return plain_; }
  [[nodiscard]] RunAddress pc() const { return {plain_.get(abi().pc)}; }
  [[nodiscard]] RunAddress sp() const { return {plain_.get(abi().sp)}; }
  // The call at pc(), if it is in one. Not one that is restarted whatever happens, as fork is.
  [[nodiscard]] const std::optional<BlockedCall>& call() const { return call_; }
  [[nodiscard]] bool is_in_short_state() const {
    return (plain_.get(abi().status) & abi().short_instructions) != 0;
  }
  // Whether it can be sent elsewhere and come back.
  [[nodiscard]] bool can_be_diverted(const Memory& memory) const;

  // These say how it is to go on, and settle() brings that about.
  void make_plain() { going_on_ = plain_; }
  void go_on_at(RunAddress pointer);  // Any call is then a new one.
  void set_link(uint64_t value);
  void settle() const { going_on_.write_back(); }

  // Writes the frame that the agent's way back takes, below the thread's stack. Returns registers
  // with which to enter the way back, or the agent's function at `function`, which returns there.
  [[nodiscard]] Registers divert(const Memory& memory, RunAddress way_back,
                                 std::optional<RunAddress> function) const;

  // All of them, or else those that it blocks itself.
  void block_signals(bool all) const;

 private:
  void read_pending_call(ThreadAbi::Place pending);
  void infer_call(const BlockedCall& seen);
  void restart(const BlockedCall& call, bool goes_on);
  [[nodiscard]] int64_t signed_value(ThreadAbi::Place place) const;
  [[nodiscard]] unsigned syscall_size() const;

  pid_t tid_;
  Machine machine_;
  Registers going_on_;
  Registers plain_;
  uint64_t signal_mask_ = 0;
  std::optional<BlockedCall> call_;
};

}  // namespace sonde::inject
