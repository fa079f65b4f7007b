// What the kernel did in or to one thread, decoded.
#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "base/units.h"
#include "kernel/syscalls.h"

namespace sonde::kernel {

enum class Kind : uint8_t {
  // The life of threads.
  kBirth,  // pid and tid are the parent's. `other_pid` and `other_tid` are the child's.
  // The thread's last event. One that runs a set-user-ID program also ends here, inside execve.
  // If its tid equals its pid and shows up again, another thread of that process is in execve and
  // has taken the number over: the events go on in that thread's flow.
  kDeath,
  kExec,    // `text` is the new name. It comes inside execve, once the old program is gone.
  kRename,  // `text` is the new name.
  // `value` events of any threads were lost, so pid and tid are 0. A value of 0 marks where a gap
  // may begin whose size is not known yet.
  kLost,

  kSyscallEnter,  // `syscall`, `machine`, `number`, `descriptor`, `value`, `arguments`, `ip`, `sp`.
  kSyscallExit,   // `number`, and the result in `value`.
  kCloned,        // Follows kBirth, in the parent. `value` holds the CLONE_ flags.
  kFaultBegin,    // `value` is the address; `ip`, `sp`.
  kMinorFaultEnd,
  kMajorFaultEnd,
  kSignal,  // One is being delivered, so a fault that is still open has failed.
  kBlocked,
  // By `other_tid` (0 if unknown), whose name is `text`. It comes again, with no kRunning between,
  // if the tracer passes the CPU on to a third task.
  kPreempted,
  // After kBlocked: woken `value` nanoseconds ago (0 if unknown) by `other_tid`, named `text`. An
  // interrupt has only a name.
  kRunning,
  // Never leaves the session. A CPU goes to `other_tid`; `text` is null if it goes idle. `value` is
  // 1 if the thread could have run on.
  kSwitch,
  kBegin,      // Of the span `name`: an interrupt, or work of a file system on `value` bytes.
  kEnd,        // Of the innermost span of the same `family`.
  kPageAlloc,  // `value` pages.
  kWakeup,     // It woke `other_tid` (0 if unknown), whose name is `text`.
  kTimerSet,   // For `value` nanoseconds ahead; 0 if unknown.
  kPoint,      // The instant `name`: on `value` bytes, or described by `text`.
};

// Spans of one family never nest in each other. An interrupt that serves sonde is a kVector.
enum class Family : uint8_t { kVector, kIrq, kSoftirq, kFileSystem };

// What the CPU was serving.
enum class Context : uint8_t { kThread, kSoftirq, kInterrupt };

enum class Reach : uint8_t { kAlwaysInherited, kInherited, kWholeCpu };

// What perf gives for a thread in its very last moments. One outside our PID namespace is 0.
inline constexpr uint32_t kReapedTid = UINT32_MAX;

struct Event {
  uint64_t time_ns = 0;  // On CLOCK_MONOTONIC_RAW.
  uint32_t pid = 0;
  uint32_t tid = 0;
  Kind kind = Kind::kPoint;
  Family family = Family::kVector;
  Context context = Context::kThread;     // Of a wake-up.
  Reach reach = Reach::kAlwaysInherited;  // Of its source.
  // The other task is one of sonde's. For kBegin: the interrupt served only to wake such a task.
  bool of_tracer = false;
  bool probed = false;  // A system call that the agent told of.
  Machine machine = Machine::kX86_64;
  int32_t number = 0;
  int32_t descriptor = -1;
  uint32_t arguments[2] = {};  // The second and the third.
  // Of a system call. A thread may have inherited one listener and been given another, and then
  // each tells of the call.
  uint32_t listener = 0;
  uint32_t other_pid = 0;
  uint32_t other_tid = 0;
  uint64_t value = 0;
  RunAddress ip;  // In user space.
  RunAddress sp;
  // Both live as long as the Session, and their addresses identify them.
  const Syscall* syscall = nullptr;
  const char* name = nullptr;
  std::shared_ptr<const std::string> text;
};

inline constexpr size_t kTellingArguments = 5;

// Completes a kSyscallEnter that has its machine and number.
void describe_entry(Event& event, std::span<const uint64_t, kTellingArguments> arguments);

}  // namespace sonde::kernel
