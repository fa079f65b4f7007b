#include "inject/target.h"

#include <fcntl.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/ptrace.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>

#include "base/error.h"
#include "base/text.h"
#include "inject/seccomp.h"
#include "inject/tracee.h"

namespace sonde::inject {
namespace {

// In /proc/PID/stat, counted from the state.
constexpr size_t kFlagsField = 6;
constexpr size_t kExitCodeField = 49;
constexpr uint64_t kKernelThread = 0x200000;

constexpr long kPidfdOpen = 434;  // On every CPU.

// The start of the struct pidfd_info of Linux 6.15.
struct ProcessInfo {
  static constexpr uint64_t kExit = 8;
  uint64_t mask = kExit;
  uint32_t others[13] = {};
  int32_t exit_code = 0;
};

std::optional<uint64_t> stat_field(pid_t pid, size_t index) {
  const std::string text = read_file(fmt::format("/proc/{}/stat", pid)).value_or("");
  const auto fields =
      split(std::string_view(text).substr(std::min(text.rfind(')') + 2, text.size())), ' ');
  if (index >= fields.size()) return std::nullopt;
  return std::strtoull(fields[index].data(), nullptr, 10);
}

std::optional<std::vector<sock_filter>> installed_filter(pid_t tid, uintptr_t index) {
  const long length = ptrace(PTRACE_SECCOMP_GET_FILTER, tid, index, nullptr);
  if (length <= 0) return std::nullopt;
  std::vector<sock_filter> filter(length);
  ptrace(PTRACE_SECCOMP_GET_FILTER, tid, index, filter.data());
  return filter;
}

void check_sandbox(pid_t tid, Machine machine, bool uses_kernel_clock) {
  constexpr std::string_view kRemedy = "Run it with its sandbox off, or start it with sonde";
  const ThreadStatus status = thread_status(tid).value_or(ThreadStatus{});
  if (status.seccomp_mode == 0) return;
  uintptr_t count = 0;
  for (; const auto filter = installed_filter(tid, count); ++count) {
    if (!filter_admits_errands(*filter, machine) ||
        (uses_kernel_clock && !filter_admits_clock(*filter, machine))) {
      fail("its seccomp filter forbids system calls that sonde would make in it\n{}", kRemedy);
    }
  }
  // As in a container, where we have the same filter and it lets us make those calls.
  const ThreadStatus own = thread_status(getpid()).value_or(ThreadStatus{});
  if (count != 0 ||
      (own.seccomp_mode == status.seccomp_mode && own.seccomp_filters == status.seccomp_filters)) {
    return;
  }
  fail(
      "it runs under seccomp, which might kill it for sonde's system calls, and only root outside "
      "a container can read its filter\n{}",
      kRemedy);
}

}  // namespace

Target::Target(pid_t id) {
  const auto status = thread_status(id);
  if (!status) fail("there is no such process\n`ps -e` lists them");
  pid_ = status->pid;
  if ((stat_field(pid_, kFlagsField).value_or(0) & kKernelThread) != 0) {
    fail(
        "it is a kernel thread, and has no program to trace\nperf and ftrace can trace the kernel");
  }
  if (pid_ == getpid()) fail("that is sonde itself");
  const pid_t tid = live_thread(pid_);
  if (!is_alive(tid)) fail("it has ended, and waits for its parent to notice");
  // To open this takes the same right as to attach.
  if (!Descriptor(open(fmt::format("/proc/{}/mem", tid).c_str(), O_RDWR | O_CLOEXEC)) ||
      thread_status(tid).value_or(*status).tracer != 0) {
    fail("{}", why_refused(tid, EPERM));
  }
  handle_ = Descriptor(static_cast<int>(syscall(kPidfdOpen, pid_, 0)));
  if (!shares_our_ipc_namespace(tid) &&
      setns(open_to_read(fmt::format("/proc/{}/ns/ipc", tid)).get(), CLONE_NEWIPC) != 0) {
    fail(
        "it runs in another IPC namespace, which sonde may not join: {}\n"
        "Run sonde as root, or inside its container",
        errno_text(errno));
  }
}

std::vector<std::string> Target::command() const {
  const std::string line =
      read_file(fmt::format("/proc/{}/cmdline", live_thread(pid_))).value_or("");
  std::vector<std::string> words;
  for (const std::string_view word : split(line, '\0')) words.emplace_back(word);
  while (!words.empty() && words.back().empty()) words.pop_back();
  if (words.empty()) words.push_back(thread_status(pid_).value_or(ThreadStatus{}).name);
  return words;
}

bool Target::has_ended() const { return !is_alive(live_thread(pid_)); }

std::optional<int> Target::wait_status() const {
  if (const auto code = stat_field(pid_, kExitCodeField)) return static_cast<int>(*code);
  ProcessInfo info;
  const bool is_known = ioctl(handle_.get(), _IOWR(0xff, 11, ProcessInfo), &info) == 0 &&
                        (info.mask & ProcessInfo::kExit) != 0;
  return is_known ? std::optional(info.exit_code) : std::nullopt;
}

std::string why_refused(pid_t tid, int error) {
  const ThreadStatus status = thread_status(tid).value_or(ThreadStatus{});
  if (status.tracer != 0) {
    return fmt::format("another tracer holds it: {}, process {}\nDetach that first",
                       printable(thread_status(status.tracer).value_or(ThreadStatus{}).name),
                       status.tracer);
  }
  const int scope = std::atoi(read_file("/proc/sys/kernel/yama/ptrace_scope")
                                  .value_or("")
                                  .c_str());  // NOLINT(cert-err34-c)
  if (scope == 3) {
    return "Yama forbids all ptrace (kernel.yama.ptrace_scope is 3)\nOnly a reboot with a lower "
           "value allows it";
  }
  if (geteuid() != 0 && status.euid != geteuid()) {
    return fmt::format("it belongs to another user, {}\nRun sonde as that user, or with sudo",
                       status.euid);
  }
  // The kernel gives the files of such a process to root.
  struct stat memory {};
  if (stat(fmt::format("/proc/{}/mem", tid).c_str(), &memory) == 0 &&
      memory.st_uid != status.euid) {
    return "it is not dumpable: it has changed its user, gained privileges or asked for that\nRun "
           "sonde with sudo";
  }
  if (scope != 0 && geteuid() != 0) {
    return fmt::format(
        "Yama lets only {} attach (kernel.yama.ptrace_scope is {})\n"
        "Run sonde with sudo, or allow it: sudo sysctl kernel.yama.ptrace_scope=0",
        scope == 1 ? "its ancestors and root" : "root", scope);
  }
  return fmt::format(
      "ptrace was refused: {}\nIt takes CAP_SYS_PTRACE: run sonde with sudo, or its "
      "container with --cap-add=SYS_PTRACE",
      errno_text(error));
}

void check_threads(Hold& hold, bool uses_kernel_clock) {
  for (const HeldThread& thread : hold.threads()) {
    check_sandbox(thread.tid(), hold.machine(), uses_kernel_clock);
    const auto pointer = thread.abi().thread_pointer;
    if (pointer && thread.plain().get(*pointer) == 0) {
      fail(
          "its thread {} has no thread pointer, as in a program with no C library\nStart it with "
          "sonde",
          thread.tid());
    }
  }
  if (thread_status(hold.threads().front().tid()).value_or(ThreadStatus{}).has_shadow_stack) {
    fail(
        "it has a hardware shadow stack, which would take the probes for an attack\nStart it with "
        "sonde");
  }
}

Descriptor open_mapped(pid_t tid, const MemoryArea& area) {
  // The first needs root. Paths in the map start from our root if they can.
  for (const std::string& path : {fmt::format("/proc/{}/map_files/{:x}-{:x}", tid,
                                              area.range.begin.value, area.range.end.value),
                                  fmt::format("/proc/{}/exe", tid),
                                  fmt::format("/proc/{}/root{}", tid, area.path), area.path}) {
    Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY));
    struct stat status {};
    if (!file || fstat(file.get(), &status) != 0 || !S_ISREG(status.st_mode)) continue;
    // On an overlay, the map may show another inode than the file does.
    const auto name = read_link(fmt::format("/proc/self/fd/{}", file.get()));
    if (status.st_ino == area.inode || name == area.path) return file;
  }
  return {};
}

// Only a page that is no longer the file's is compared.
bool differs_from_file(pid_t tid, const MemoryArea& area, const Descriptor& file, RunRange code,
                       std::span<const RunRange> hooks) {
  constexpr uint64_t kPresentOrSwapped = uint64_t{3} << 62;
  constexpr uint64_t kOfFile = uint64_t{1} << 61;
  const size_t page = page_size();
  const RunRange pages = pages_of(code);
  std::vector<uint64_t> states(static_cast<size_t>(pages.size() / page));
  const Descriptor map(open(fmt::format("/proc/{}/pagemap", tid).c_str(), O_RDONLY | O_CLOEXEC));
  if (pread(map.get(), states.data(), states.size() * sizeof(uint64_t),
            static_cast<off_t>(pages.begin.value / page * sizeof(uint64_t))) < 0) {
    std::ranges::fill(states, kPresentOrSwapped);
  }
  const Memory memory(tid);
  std::vector<uint8_t> original(page);
  for (RunAddress at = pages.begin; const uint64_t state : states) {
    const RunAddress begin = std::exchange(at, at + page);
    const auto offset = static_cast<off_t>(area.offset.value + (begin - area.range.begin));
    if ((state & kPresentOrSwapped) == 0 || (state & kOfFile) != 0 ||
        pread(file.get(), original.data(), page, offset) < 0)
      continue;
    const auto bytes = memory.read_array<uint8_t>(begin, page);
    for (size_t i = 0; i < page; ++i) {
      if (bytes[i] != original[i] && code.contains(begin + i) &&
          std::ranges::none_of(hooks, [&](RunRange hook) { return hook.contains(begin + i); })) {
        return true;
      }
    }
  }
  return false;
}

}  // namespace sonde::inject
