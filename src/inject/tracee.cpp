#include "inject/tracee.h"

#include <fcntl.h>
#include <sys/ptrace.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <sys/xattr.h>

#include "base/error.h"
#include "base/file.h"

namespace sonde::inject {
namespace {

int event_of(int wait_status) { return wait_status >> 16; }

// Our way to a path of the thread's.
std::string seen_from_here(pid_t tid, int folder, const std::string& path) {
  if (path.starts_with('/')) {
    const std::string own = "/proc/self/";
    return path.starts_with(own) ? fmt::format("/proc/{}/{}", tid, path.substr(own.size()))
                                 : fmt::format("/proc/{}/root{}", tid, path);
  }
  if (folder == AT_FDCWD) return fmt::format("/proc/{}/cwd/{}", tid, path);
  return fmt::format("/proc/{}/fd/{}{}{}", tid, folder, path.empty() ? "" : "/", path);
}

}  // namespace

void seize(pid_t tid) {
  if (ptrace(PTRACE_SEIZE, tid, nullptr, PTRACE_O_TRACEEXEC) != 0) fail_errno("ptrace was refused");
}

// The calls below fail only for a thread that was killed meanwhile, which waitpid() then reports.

void interrupt(pid_t tid) { ptrace(PTRACE_INTERRUPT, tid, nullptr, nullptr); }

void release(pid_t tid, int signal) { ptrace(PTRACE_DETACH, tid, nullptr, long{signal}); }

Stop classify_stop(int wait_status) {
  if (event_of(wait_status) == PTRACE_EVENT_EXEC) return Stop::kExec;
  return event_of(wait_status) == 0 ? Stop::kSignal : Stop::kOther;
}

void pass_stop(pid_t tid, int wait_status) {
  const long signal = WSTOPSIG(wait_status);
  if (classify_stop(wait_status) == Stop::kSignal) {
    ptrace(PTRACE_CONT, tid, nullptr, signal);
  } else {
    ptrace(signal == SIGTRAP ? PTRACE_CONT : PTRACE_LISTEN, tid, nullptr, nullptr);
  }
}

pid_t former_tid(pid_t pid) {
  unsigned long tid = pid;
  ptrace(PTRACE_GETEVENTMSG, pid, nullptr, &tid);
  return static_cast<pid_t>(tid);
}

bool would_gain_privileges(pid_t tid, int folder, const std::string& path) {
  const std::string file = seen_from_here(tid, folder, path);
  struct stat status {};
  if (stat(file.c_str(), &status) != 0 || !S_ISREG(status.st_mode)) return false;
  constexpr mode_t kSetGroup = S_ISGID | S_IXGRP;
  return (status.st_mode & S_ISUID) != 0 || (status.st_mode & kSetGroup) == kSetGroup ||
         getxattr(file.c_str(), "security.capability", nullptr, 0) > 0;
}

bool shares_our_ipc_namespace(pid_t tid) {
  return read_link(fmt::format("/proc/{}/ns/ipc", tid)) == read_link("/proc/self/ns/ipc");
}

}  // namespace sonde::inject
