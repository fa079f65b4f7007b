// Records system calls, and follows those that change what there is to trace.

#include <asm-generic/errno-base.h>
#include <asm/resource.h>
#include <linux/fcntl.h>
#include <linux/mman.h>
#include <linux/prctl.h>
#include <linux/sched.h>
#include <linux/seccomp.h>

#include "agent/calibration.h"
#include "agent/regions.h"
#include "agent/requests.h"
#include "agent/signals.h"
#include "agent/start.h"
#include "agent/syscall_records.h"
#include "agent/system.h"
#include "agent/threads.h"

namespace sonde::agent {
namespace {

constexpr uint32_t kNumberNotShown = ~uint32_t{0};
constexpr uint32_t kLongestName = 15;

template <typename... Values>
bool ask(abi::Ask what, Values... values) {
  if (!may_pause()) return false;
  Thread* thread = current_thread();
  return thread != nullptr && Pause(thread).ask(what, values...);
}

void tell(abi::Unprobed what) {
  const uint32_t bit = 1U << static_cast<uint32_t>(what);
  if ((load(sonde_ledger.told_unprobed) & bit) != 0 || syscall_board() == nullptr) return;
  if (ask(abi::Ask::kUnprobed, static_cast<uint32_t>(what))) {
    __atomic_fetch_or(&sonde_ledger.told_unprobed, bit, __ATOMIC_RELAXED);
  }
}

void before_clone(uint64_t flags, uintptr_t tls) {
  if ((flags & CLONE_VM) != 0 && (flags & CLONE_SETTLS) != 0) {
    forget_thread_pointer(
        cloned_thread_pointer(tls));  // The thread registers when it first needs to.
  } else {
    before_fork(flags);
  }
}

void before_clone3(uintptr_t address, uintptr_t size) {
  // Programs test for clone3 by calls that must fail.
  if (size < CLONE_ARGS_SIZE_VER0 || !is_readable(address) ||
      !is_readable(address + offsetof(clone_args, tls)))
    return;
  const auto& arguments = *at<const clone_args>(address);
  before_clone(arguments.flags, static_cast<uintptr_t>(arguments.tls));
}

void record_text(abi::Text what, uintptr_t address, uint32_t longest) {
  Thread* thread = current_thread();
  const auto* text = at<const uint8_t>(address);
  uint32_t length = 0;
  while (length < longest && text[length] != 0) {
    uint64_t bytes = 0;
    for (unsigned i = 0; i < abi::kPathBytesPerRecord && length < longest && text[length] != 0;
         ++i) {
      bytes |= uint64_t{text[length++]} << 8 * i;
    }
    append(thread, bytes << abi::kIndexShift | abi::make_claim(abi::Kind::kPathBytes, 0));
  }
  append(thread, abi::make_claim(abi::Kind::kText, length, static_cast<uint64_t>(what)));
}

// The path is only known to be readable once the kernel has read it.
void after_open(uintptr_t result, uintptr_t path) {
  if (path == 0) return;
  const auto error = -static_cast<long>(result);
  if (failed(result) && error != ENOENT && error != EACCES && error != EEXIST && error != ENOTDIR &&
      error != EISDIR && error != EROFS) {
    return;
  }
  record_text(abi::Text::kOpenedPath, path, abi::kLongestPath);
}

// The kernel refuses MCL_CURRENT when all mappings together pass the limit, the agent's too.
void after_mlockall(SyscallFrame& frame) {
  const uintptr_t flags = frame.arguments[0];
  if (static_cast<long>(frame.number) != -ENOMEM || !may_pause()) return;
  uint64_t limits[2] = {};
  system_call(__NR_prlimit64, 0, RLIMIT_MEMLOCK, 0, address_of(limits));
  if (!ask(abi::Ask::kLockAll, limits[0])) return;
  keep_memory_unlocked();
  frame.number = 0;
  if ((flags & MCL_FUTURE) != 0) frame.number = system_call(__NR_mlockall, flags & ~MCL_CURRENT);
}

void after_dropping(uintptr_t begin, uintptr_t end) {
  find_region(abi::kModule, [=](const Region& code) {
    if (begin < code.end && code.begin < end) ask(abi::Ask::kCodeDropped, code.begin);
    return false;
  });
}

void after_mapping(uintptr_t address, const SyscallFrame& frame) {
  const uintptr_t* arguments = frame.arguments;
  if ((arguments[3] & MAP_STACK) != 0) {
    if (Thread* thread = known_thread()) thread->new_stack_end = address + arguments[1];
    return;
  }
  if ((arguments[2] & PROT_EXEC) == 0) return;
  if ((arguments[3] & MAP_ANONYMOUS) != 0 ||
      !ask(abi::Ask::kMapped, address, arguments[1], arguments[4], arguments[5] * kMmapOffsetUnit,
           frame.thunk)) {
    tell(abi::Unprobed::kOwnCode);
  }
}

// Other threads may run the code as soon as the call is over.
void before_protecting(uintptr_t begin, uintptr_t size, uintptr_t protection) {
  const auto overlaps = [=](const Region& code) {
    return begin < code.end && code.begin < begin + size;
  };
  if ((protection & PROT_WRITE) != 0) {
    find_region(abi::kPatched, [=](Region& code) {
      if (overlaps(code)) store(code.flags, code.flags | abi::kHook);
      return false;
    });
  }
  if ((protection & (PROT_EXEC | PROT_GROWSDOWN)) != PROT_EXEC) return;
  // An executable stack holds only trampolines.
  const Thread* thread = known_thread();
  if (thread != nullptr && thread->new_stack_end == begin + size) return;
  if (find_region(abi::kModule, overlaps) == nullptr) tell(abi::Unprobed::kOwnCode);
}

bool gives_up_clock(long number, const uintptr_t* arguments) {
  if (number == __NR_seccomp) return arguments[0] == SECCOMP_SET_MODE_STRICT;
  return (arguments[0] == PR_SET_SECCOMP && arguments[1] == SECCOMP_MODE_STRICT) ||
         (arguments[0] == PR_SET_TSC && arguments[1] == PR_TSC_SIGSEGV);
}

bool forks(long number) {
  return number == __NR_clone || number == __NR_clone3 || number == kFork || number == kVfork;
}

// Comes before the entry is recorded, so that a pause is not part of the call.
void prepare(long number, const SyscallFrame& frame) {
  const uintptr_t* arguments = frame.arguments;
  switch (number) {
    case __NR_clone:
      return before_clone(arguments[0], arguments[kCloneTlsArgument]);
    case __NR_clone3:
      return before_clone3(arguments[0], arguments[1]);
    case kFork:
      return before_fork(0);
    case kVfork:
      return before_fork(CLONE_VM | CLONE_VFORK);
    case __NR_execve:
      ask(abi::Ask::kExec, static_cast<uintptr_t>(AT_FDCWD), arguments[0]);
      return;
    case __NR_execveat:
      ask(abi::Ask::kExec, arguments[0], arguments[1]);
      return;
    case __NR_munmap:
      return forget_modules_in(arguments[0], page_above(arguments[0] + arguments[1]));
    case __NR_mprotect:
    case __NR_pkey_mprotect:
      return before_protecting(arguments[0], arguments[1], arguments[2]);
    case __NR_rt_sigaction:
      if (!before_sigaction(arguments[0], arguments[1], is_just_above(&frame, arguments[1]))) {
        tell(abi::Unprobed::kSignalReturns);
      }
      return;
    case __NR_seccomp:
    case __NR_prctl:
      if (gives_up_clock(number, arguments)) {
        current_thread();  // While it still can register.
        tell(abi::Unprobed::kWithoutClock);
      } else if (number == __NR_seccomp
                     ? arguments[0] == SECCOMP_SET_MODE_FILTER
                     : arguments[0] == PR_SET_SECCOMP && arguments[1] == SECCOMP_MODE_FILTER) {
        ask(abi::Ask::kFilter, arguments[2]);
      }
      return;
    default:
      return;
  }
}

// musl's detached threads end so, and leave no stack for a probe at their exit.
void before_losing_stack(Thread* thread, const SyscallFrame& frame, uintptr_t stack) {
  if (abi::SyscallBoard* board = syscall_board()) {
    record_exit(thread, 0, stack);
    record_entry(*board, thread, __NR_exit, frame.arguments, stack);
  }
  before_thread_exit();
}

[[gnu::always_inline]] inline void enter(SyscallFrame& frame, uintptr_t stack) {
  const long number = static_cast<int32_t>(frame.number);  // As the kernel reads it.
  const uintptr_t* arguments = frame.arguments;
  frame.number = number;
  prepare(number, frame);
  abi::SyscallBoard* board = syscall_board();
  Thread* thread = board != nullptr ? current_thread() : known_thread();
  if (board != nullptr)
    record_entry(*board, thread, static_cast<uint32_t>(number), arguments, stack);
  if (thread != nullptr) thread->syscall = {frame.number, stack, arguments[0]};

  // After these, the thread can record nothing more, or only as a new one.
  if (number == __NR_exit) {
    before_thread_exit();
  } else if (number == __NR_munmap) {
    if (address_of(&frame) - arguments[0] < arguments[1]) before_losing_stack(thread, frame, stack);
  } else if (number == __NR_seccomp || number == __NR_prctl) {
    if (board != nullptr && gives_up_clock(number, arguments)) record_exit(thread, 0, stack);
  } else {
    before_cpu_syscall(frame);
  }
}

// Comes after the exit is recorded.
void follow(long number, const SyscallFrame& frame) {
  const uintptr_t* arguments = frame.arguments;
  const uintptr_t result = frame.number;
  switch (number) {
    case __NR_execve:
    case __NR_execveat:
      ask(abi::Ask::kExecFailed);
      return;
    case kMmap:
      if (!failed(result)) after_mapping(result, frame);
      return;
    case __NR_madvise:
      if (arguments[2] == MADV_DONTNEED) after_dropping(arguments[0], arguments[0] + arguments[1]);
      return;
    case kOpen:
    case kCreat:
      return after_open(result, arguments[0]);
    case __NR_openat:
    case __NR_openat2:
      return after_open(result, arguments[1]);
    case __NR_prctl:
      if (result == 0 && arguments[0] == PR_SET_NAME) {
        record_text(abi::Text::kThreadName, arguments[1], kLongestName);
      }
      return;
    case __NR_rt_sigaction:
      return after_sigaction(arguments[1], is_just_above(&frame, arguments[1]),
                             result == 0 ? arguments[2] : 0);
    default:
      return;
  }
}

[[gnu::always_inline]] inline void leave(long number, SyscallFrame& frame, uintptr_t stack) {
  if (forks(number)) {
    after_fork(frame.number);
    if (frame.number == 0) return;  // The child made no call.
  } else if (number == __NR_mlockall) {
    after_mlockall(frame);
  } else if (number == __NR_seccomp || number == __NR_prctl) {
    if (frame.number == 0 && gives_up_clock(number, frame.arguments)) {
      report(abi::kNoClock);
      if (Thread* thread = known_thread()) stop_recording(*thread);
    }
  }
  if (syscall_board() != nullptr) record_exit(current_thread(), frame.number, stack);
  follow(number, frame);
}

// What the probe before the call kept of it. Null in a child on a new stack.
const PendingSyscall* pending_at(const SyscallFrame& frame) {
  const Thread* thread = known_thread();
  const bool is_shared =
      thread != nullptr &&
      (thread->has_guests || (thread->forking && (thread->fork_flags & CLONE_VM) != 0));
  if (is_shared && syscall_board() != nullptr) thread = current_thread();
  return thread != nullptr && thread->syscall.stack == program_stack(frame) ? &thread->syscall
                                                                            : nullptr;
}

}  // namespace

extern "C" void sonde_before_syscall(SyscallFrame& frame) {
  if (calibrating == abi::Probes::kSyscalls) [[unlikely]] {
    const uintptr_t arguments[abi::kToldArguments] = {};
    return record_entry(*syscall_board(), current_thread(), __NR_read, arguments, 0);
  }
  enter(frame, program_stack(frame));
}

extern "C" void sonde_after_syscall(SyscallFrame& frame) {
  if (calibrating == abi::Probes::kSyscalls) [[unlikely]] {
    return record_exit(current_thread(), 0, 0);
  }
  auto number = static_cast<uint32_t>(frame.site_argument);
  if (kResultReplacesFirstArgument || number == kNumberNotShown) {
    const PendingSyscall* pending = pending_at(frame);
    if (kResultReplacesFirstArgument)
      frame.arguments[0] = pending != nullptr ? pending->argument : 0;
    if (number == kNumberNotShown && pending != nullptr) {
      number = static_cast<uint32_t>(pending->number);
    } else if (number == kNumberNotShown) {
      // A child, or the parent after one.
      const Thread* thread = known_thread();
      if (thread == nullptr || thread->forking) number = __NR_clone;
    }
  }
  leave(static_cast<int32_t>(number), frame, program_stack(frame));
}

// The C library tells by a thread's address whether to cancel it, so no instruction of the original
// may move. It makes no call if the flag is set: glibc's is 8, and musl's 1.
extern "C" uintptr_t sonde_cancellable(const int* flag, uintptr_t number, uintptr_t a, uintptr_t b,
                                       uintptr_t c, uintptr_t d, uintptr_t e, uintptr_t f) {
  const uintptr_t caller = address_of(__builtin_return_address(0));
  const Region* library = region_at(caller, abi::kCancellable);
  if (library == nullptr) library = find_region(abi::kCancellable, [](Region&) { return true; });
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  const auto original = reinterpret_cast<decltype(&sonde_cancellable)>(library->unwind_index);
  if ((load(*flag) & 9) != 0) return original(flag, number, a, b, c, d, e, f);
  SyscallFrame frame;
  frame.number = number;
  frame.thunk = caller;
  uintptr_t* argument = frame.arguments;
  const uintptr_t arguments[] = {a, b, c, d, e, f};
  for (const uintptr_t each : arguments) store(*argument++, each);
  enter(frame, address_of(&frame));
  frame.number = original(flag, number, a, b, c, d, e, f);
  leave(static_cast<int32_t>(number), frame, address_of(&frame));
  return frame.number;
}

}  // namespace sonde::agent
