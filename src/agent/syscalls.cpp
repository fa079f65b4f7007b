// Follows the system calls that change what there is to trace.

#include <asm-generic/errno-base.h>
#include <asm/resource.h>
#include <linux/fcntl.h>
#include <linux/mman.h>
#include <linux/prctl.h>
#include <linux/sched.h>
#include <linux/seccomp.h>

#include "agent/regions.h"
#include "agent/requests.h"
#include "agent/system.h"
#include "agent/threads.h"

namespace sonde::agent {
namespace {

constexpr uint32_t kNumberNotShown = ~uint32_t{0};

template <typename... Values>
bool ask(abi::Ask what, Values... values) {
  if (!may_pause()) return false;
  Thread* thread = current_thread();
  return thread != nullptr && Pause(thread).ask(what, values...);
}

void before_clone(uint64_t flags, uintptr_t tls) {
  if ((flags & CLONE_VM) != 0 && (flags & CLONE_SETTLS) != 0) {
    forget_thread_pointer(
        cloned_thread_pointer(tls));  // The thread registers when it first needs to.
  } else {
    before_fork(flags);
  }
}

bool is_readable(uintptr_t word) {
  // Mostly it is on the stack, just above us.
  if (word - address_of(&word) < abi::kUnit / 2) return true;
  if (keeps_quiet()) return word >= abi::kUnit && !failed(word);
  // The kernel reads the mask before it refuses the operation.
  return word != 0 &&
         system_call(__NR_rt_sigprocmask, ~uintptr_t{0}, word, 0, sizeof(uint64_t)) != -EFAULT;
}

void before_clone3(uintptr_t address, uintptr_t size) {
  // Programs test for clone3 by calls that must fail.
  if (size < CLONE_ARGS_SIZE_VER0 || !is_readable(address) ||
      !is_readable(address + offsetof(clone_args, tls)))
    return;
  const auto& arguments = *at<const clone_args>(address);
  before_clone(arguments.flags, static_cast<uintptr_t>(arguments.tls));
}

// The path is only known to be readable once the kernel has read it.
void after_open(uintptr_t result, uintptr_t path) {
  if (path == 0) return;
  const auto error = -static_cast<long>(result);
  if (failed(result) && error != ENOENT && error != EACCES && error != EEXIST && error != ENOTDIR &&
      error != EISDIR && error != EROFS) {
    return;
  }
  Thread* thread = current_thread();
  const auto* text = at<const uint8_t>(path);
  uint32_t length = 0;
  while (length < abi::kLongestPath && text[length] != 0) {
    uint64_t bytes = 0;
    for (unsigned i = 0; i < abi::kPathBytesPerRecord && text[length] != 0; ++i) {
      bytes |= uint64_t{text[length++]} << 8 * i;
    }
    append(thread, bytes << abi::kIndexShift | abi::make_claim(abi::Kind::kPathBytes, 0));
  }
  append(thread, abi::make_claim(abi::Kind::kOpened, length));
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

void lose_clock() {
  report(abi::kNoClock);
  if (Thread* thread = known_thread()) stop_recording(*thread);
}

void before(SyscallFrame& frame) {
  const uintptr_t* arguments = frame.arguments;
  switch (static_cast<long>(frame.number)) {
    case __NR_clone:
      return before_clone(arguments[0], arguments[kCloneTlsArgument]);
    case __NR_clone3:
      return before_clone3(arguments[0], arguments[1]);
    case kFork:
      return before_fork(0);
    case kVfork:
      return before_fork(CLONE_VM | CLONE_VFORK);
    case __NR_exit:
      return before_thread_exit();
    case __NR_execve:
      ask(abi::Ask::kExec, static_cast<uintptr_t>(AT_FDCWD), arguments[0]);
      return;
    case __NR_execveat:
      ask(abi::Ask::kExec, arguments[0], arguments[1]);
      return;
    case __NR_munmap:
      // musl's detached threads end so, and leave no stack for a probe at their exit.
      if (address_of(&frame) - arguments[0] < arguments[1]) before_thread_exit();
      return forget_modules_in(arguments[0], page_above(arguments[0] + arguments[1]));
    case __NR_seccomp:
      current_thread();  // While it still can register.
      if (arguments[0] == SECCOMP_SET_MODE_FILTER) ask(abi::Ask::kFilter, arguments[2]);
      return;
    case __NR_prctl:
      if (arguments[0] == PR_SET_SECCOMP || arguments[0] == PR_SET_TSC) current_thread();
      if (arguments[0] == PR_SET_SECCOMP && arguments[1] == SECCOMP_MODE_FILTER) {
        ask(abi::Ask::kFilter, arguments[2]);
      }
      return;
    default:
      return before_cpu_syscall(frame);
  }
}

void after(uintptr_t number, SyscallFrame& frame) {
  const uintptr_t* arguments = frame.arguments;
  const uintptr_t result = frame.number;
  switch (static_cast<long>(number)) {
    case __NR_clone:
    case __NR_clone3:
    case kFork:
    case kVfork:
      return after_fork(result);
    case __NR_execve:
    case __NR_execveat:
      ask(abi::Ask::kExecFailed);
      return;
    case kMmap:
      if (!failed(result) && (arguments[2] & PROT_EXEC) != 0 &&
          (arguments[3] & MAP_ANONYMOUS) == 0) {
        ask(abi::Ask::kMapped, result, arguments[1], arguments[4], arguments[5] * kMmapOffsetUnit,
            frame.thunk);
      }
      return;
    case __NR_madvise:
      if (arguments[2] == MADV_DONTNEED) after_dropping(arguments[0], arguments[0] + arguments[1]);
      return;
    case __NR_mlockall:
      return after_mlockall(frame);
    case kOpen:
    case kCreat:
      return after_open(result, arguments[0]);
    case __NR_openat:
    case __NR_openat2:
      return after_open(result, arguments[1]);
    case __NR_seccomp:
      if (result == 0 && arguments[0] == SECCOMP_SET_MODE_STRICT) lose_clock();
      return;
    case __NR_prctl:
      if (result == 0 && ((arguments[0] == PR_SET_SECCOMP && arguments[1] == SECCOMP_MODE_STRICT) ||
                          (arguments[0] == PR_SET_TSC && arguments[1] == PR_TSC_SIGSEGV))) {
        lose_clock();
      }
      return;
    default:
      return;
  }
}

}  // namespace
}  // namespace sonde::agent

extern "C" void sonde_before_syscall(sonde::agent::SyscallFrame& frame) {
  using namespace sonde::agent;
  frame.number = static_cast<int32_t>(frame.number);  // As the kernel reads it.
  before(frame);
  if (Thread* thread = known_thread()) {
    thread->syscall_number = frame.number;
    thread->syscall_frame = address_of(&frame);
    thread->syscall_argument = frame.arguments[0];
  }
}

extern "C" void sonde_after_syscall(sonde::agent::SyscallFrame& frame) {
  using namespace sonde::agent;
  uintptr_t number = static_cast<uint32_t>(frame.site_argument);
  if (number == kNumberNotShown) {
    const Thread* thread = known_thread();
    if (thread == nullptr) return;
    if (thread->syscall_frame == address_of(&frame)) {
      number = thread->syscall_number;
    } else if (thread->forking) {
      number = __NR_clone;  // A child on a new stack, or the parent after one.
    }
  }
  if constexpr (kResultReplacesFirstArgument) {
    const Thread* thread = known_thread();
    const bool is_kept = thread != nullptr && thread->syscall_frame == address_of(&frame);
    frame.arguments[0] = is_kept ? thread->syscall_argument : 0;
  }
  after(number, frame);
}
