#include "inject/hold.h"

#include <sys/ptrace.h>
#include <sys/wait.h>

#include <unistd.h>
#include <algorithm>
#include <set>
#include <thread>
#include <utility>

#include "base/error.h"
#include "base/syscall_names.h"
#include "inject/target.h"
#include "inject/tracee.h"

namespace sonde::inject {
namespace {

using namespace std::chrono_literals;
using std::chrono::steady_clock;

constexpr Nanos kLongestWaitForStop = 5s;
constexpr Nanos kShortestNudge = 20us;
constexpr Nanos kLongestNudge = 1ms;
constexpr int kSyscallStop = SIGTRAP | 0x80;

constexpr int kRunning = -1;
constexpr int kEnded = -2;

// One of those two, or what waitpid() would give for a stop. The stop is left for the kernel to
// tell again: if it is for a signal, and we die, the thread then still gets that signal.
int peek_at(pid_t tid) {
  siginfo_t info{};
  if (waitid(P_PID, tid, &info, WSTOPPED | WEXITED | WNOHANG | WNOWAIT | __WALL) != 0)
    return kEnded;
  if (info.si_pid == 0) return kRunning;
  if (info.si_code == CLD_TRAPPED) return info.si_status << 8 | 0x7f;
  // The status of our own child is for another to take.
  const auto status = thread_status(tid);
  if (!status || status->pid != tid || status->parent != getpid())
    waitpid(tid, nullptr, WNOHANG | __WALL);
  return kEnded;
}

long signal_to_pass(int status) {
  const bool is_signal = classify_stop(status) == Stop::kSignal && WSTOPSIG(status) != kSyscallStop;
  return is_signal ? WSTOPSIG(status) : 0;
}

}  // namespace

Hold::Hold(pid_t pid, Machine machine, Idle idle)
    : pid_(pid), machine_(machine), idle_(std::move(idle)), memory_(live_thread(pid)) {
  try {
    gather();
  } catch (const Error&) {
    release();
    throw;
  }
}

void Hold::stop(pid_t tid) {
  stopping_[tid] = thread_abi(machine_).pending_number ? std::nullopt : blocked_call(tid);
  // A request to one that has stopped would wait, and stop it again before it could move.
  if (peek_at(tid) == kRunning) interrupt(tid);
}

// Only a thread that runs can start another, so a list that was made with all of them held is
// whole.
void Hold::gather() {
  const auto deadline = steady_clock::now() + kLongestWaitForStop;
  do {
    while (!stopping_.empty()) {
      std::erase_if(stopping_,
                    [&](const auto& each) { return take_stop(each.first, each.second); });
      if (stopping_.empty()) break;
      if (steady_clock::now() > deadline) {
        fail(
            "its thread {} did not stop: it waits for a device, or for a child of vfork\n"
            "Try again once it runs",
            stopping_.begin()->first);
      }
      idle_();
    }
    std::set<pid_t> held;
    for (const HeldThread& thread : threads_) held.insert(thread.tid());
    for (const pid_t tid : threads_of(pid_)) {
      if (held.contains(tid)) continue;
      if (ptrace(PTRACE_SEIZE, tid, nullptr, PTRACE_O_TRACESYSGOOD) == 0) {
        stop(tid);
      } else if (const int error = errno; is_alive(tid)) {
        fail("{}", why_refused(tid, error));
      }
    }
  } while (!stopping_.empty());
  if (threads_.empty()) fail("it has ended");
}

bool Hold::take_stop(pid_t tid, const std::optional<BlockedCall>& seen) {
  const int status = peek_at(tid);
  if (status == kEnded) return true;
  if (status == kRunning) return tid == pid_ && !is_alive(tid);  // Of a leader, nothing tells.
  if (const long signal = signal_to_pass(status)) {
    interrupt(tid);  // This stop has used up the last request.
    ptrace(PTRACE_CONT, tid, nullptr, signal);
    return false;
  }
  threads_.emplace_back(tid, machine_, seen);
  return true;
}

bool Hold::nudge(const std::function<bool(HeldThread&)>& must_move, Nanos patience) {
  auto last = steady_clock::now();
  for (Nanos moment = kShortestNudge;;
       moment = moment < kLongestNudge ? moment * 5 / 4 : kShortestNudge) {
    // Each round is one chance, and a busy machine makes rounds long.
    const auto now = steady_clock::now();
    const Nanos round = now - std::exchange(last, now);
    patience -= std::min(round, kLongestNudge + round / 8);
    const bool is_late = patience < 0s;
    std::vector<pid_t> moving;
    for (auto thread = threads_.begin(); thread != threads_.end();) {
      if (!must_move(*thread)) {
        ++thread;
        continue;
      }
      if (is_late) return false;
      thread->settle();
      ptrace(PTRACE_CONT, moving.emplace_back(thread->tid()), nullptr, nullptr);
      thread = threads_.erase(thread);
    }
    if (moving.empty()) return true;
    std::this_thread::sleep_for(moment);
    for (const pid_t tid : moving) stop(tid);
    gather();
  }
}

void Hold::insure(RunAddress way_back, RunAddress function) {
  for (const HeldThread& thread : threads_) thread.divert(memory_, way_back, function).write_back();
}

void Hold::settle() {
  for (const HeldThread& thread : threads_) thread.settle();
}

void Hold::release() {
  for (const HeldThread& thread : std::exchange(threads_, {})) {
    // One that was killed meanwhile is ours to reap, or its parent would wait in vain.
    if (ptrace(PTRACE_DETACH, thread.tid(), nullptr, nullptr) != 0) peek_at(thread.tid());
  }
}

Loan::Loan(Hold& hold, HeldThread& thread) : hold_(hold), thread_(thread) {
  if (const uint32_t set = thread.abi().lost_to_syscalls) {
    fragile_registers_ = read_register_set(thread.tid(), set);
  }
}

// Some registers can only be set at a stop like the one that the thread was taken from.
Loan::~Loan() {
  if (!has_run_) return;
  const pid_t tid = thread_.tid();
  try {
    int status = 0;
    do {
      interrupt(tid);
      ptrace(PTRACE_CONT, tid, nullptr, signal_to_pass(status));
      status = await_stop();
    } while (classify_stop(status) == Stop::kSignal);
    if (!thread_.abi().pending_number) thread_.make_plain();
    write_register_set(tid, thread_.abi().lost_to_syscalls, fragile_registers_);
    thread_.block_signals(false);
    thread_.settle();
  } catch (const Error&) {  // It has been killed.
  }
}

int64_t Loan::system_call(RunRange way_back, std::string_view name,
                          std::initializer_list<uint64_t> arguments) {
  Registers registers = thread_.divert(hold_.memory(), way_back.begin, std::nullopt);
  registers.set(thread_.abi().number, syscall_number(hold_.machine(), name).value_or(0));
  for (size_t i = 0; const uint64_t value : arguments)
    registers.set(thread_.abi().arguments[i++], value);
  return run(registers, way_back);
}

void Loan::call(RunRange way_back, RunAddress function) {
  run(thread_.divert(hold_.memory(), way_back.begin, function), way_back);
}

RunAddress Loan::scratch() const {
  const ThreadAbi::Frame& frame = thread_.abi().frame;
  return thread_.sp() - frame.red_zone - frame.size - 4 * frame.alignment - 16;
}

// Until the end of the first system call that is made from the way back. Returns its result.
int64_t Loan::run(const Registers& registers, RunRange way_back) {
  const pid_t tid = thread_.tid();
  has_run_ = true;
  registers.write_back();
  thread_.block_signals(true);
  bool has_entered = false;
  for (int status = 0;;) {
    ptrace(PTRACE_SYSCALL, tid, nullptr, signal_to_pass(status));
    status = await_stop();
    if (WSTOPSIG(status) != kSyscallStop) continue;
    const Registers now(tid, hold_.machine());
    if (!way_back.contains({now.get(thread_.abi().pc)}) || !std::exchange(has_entered, true))
      continue;
    const uint64_t result = now.get(thread_.abi().result);
    const bool is_narrow_error = word_size(hold_.machine()) == 4 && result > UINT32_MAX - 4095;
    return is_narrow_error ? static_cast<int32_t>(result) : static_cast<int64_t>(result);
  }
}

int Loan::await_stop() {
  for (;; hold_.idle()()) {
    const int status = peek_at(thread_.tid());
    if (status >= 0) return status;
    if (status == kEnded) fail("it has ended");
    // A leader's end is told only once the other threads are reaped.
    if (hold_.threads().size() == 1) continue;
    const HeldThread& other =
        &hold_.threads().back() == &thread_ ? hold_.threads().front() : hold_.threads().back();
    if (peek_at(other.tid()) == kEnded) fail("it has ended");
  }
}

}  // namespace sonde::inject
